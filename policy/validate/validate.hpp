// Checks that concern more than one part of a policy.
#pragma once

#include "policy/policy.hpp"

namespace outgate {

// Throws an Error for the first contradiction.
void reject_conflicts(const Policy& policy);
// One line for each rule or credential that the rest of the policy makes pointless.
std::vector<std::string> find_pointless_parts(const Policy& policy);
// One line for each rule that gives up part of Outgate's protection.
std::vector<std::string> find_weakened_rules(const Policy& policy);

}  // namespace outgate
