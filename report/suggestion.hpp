#pragma once

#include <string>

#include "report/usage.hpp"

namespace outgate {

// A commented policy that allows what the run did. It has been loaded once, so it is valid.
std::string suggest_policy(const Usage& usage);

}  // namespace outgate
