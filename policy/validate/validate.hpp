// Checks that concern more than one part of a policy.
#pragma once

#include "policy/policy.hpp"

namespace outgate {

// Throws an Error that names the contradictions.
void reject_conflicts(const Policy& policy);
// One line for each rule or credential that the rest of the policy makes pointless.
std::vector<std::string> find_pointless_parts(const Policy& policy);
// What the first policy has and the second lacks, in words.
std::vector<std::string> find_dropped_parts(const Policy& before, const Policy& after);

// True only if it is plain that the second policy allows nothing that the first refuses.
bool only_takes_away(const Policy& before, const Policy& after);

// One line for each rule that gives up part of Outgate's protection.
std::vector<std::string> find_weakened_rules(const Policy& policy);

}  // namespace outgate
