// Who may act: the last step of a verdict.
#pragma once

#include <vector>

#include "policy/verdict.hpp"

namespace outgate {

// Keeps the rules whose `as` admits every credential of the caller. If none does, it leaves `rules` alone
// and says why.
Refusal keep_admitting(std::vector<const Rule*>& rules, const Policy& policy, const Destination& destination,
                       const Request& request, const Caller& caller);

}  // namespace outgate
