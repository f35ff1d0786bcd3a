// A rule that reads an endpoint's operations guards that endpoint: no broader rule can open what it refuses.
#pragma once

#include "policy/policy.hpp"

namespace outgate {

struct Guards {
  std::vector<const Rule*> rules;
  // They have the host by a wildcard, and another rule names it exactly. So they can refuse, but not allow.
  bool only_refuse = false;
};

// The rules that must have no objection to the request: one of each kind among them. Empty if there is no
// rule of another kind that could allow it instead.
Guards find_guards(const Policy& policy, const Destination& destination, const Request& request);

}  // namespace outgate
