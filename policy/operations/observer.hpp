#pragma once

#include "policy/rule.hpp"

namespace outgate {

// The rule that --observe applies to hosts that no other names. It refuses no operation, but names git's, so
// that `audit suggest` knows which refs were pushed.
Rule observing_rule();

}  // namespace outgate
