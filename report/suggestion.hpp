#pragma once

#include <set>
#include <string>
#include <string_view>

#include "report/usage.hpp"

namespace outgate {

// A commented policy that allows what the run did. It has been loaded once, so it is valid.
std::string suggest_policy(const Usage& usage);

// Path patterns for a suggested policy.
// With a `*` for each segment that looks like an id. Empty if servers read the path in different ways.
std::string general_pattern(std::string_view path);
// The next run's branch has another name, but the same folder, or the same words before its number.
std::string general_ref(std::string_view ref);
// Whether its rule needs `encoded_slash`.
bool has_encoded_slash(std::string_view path);

// Replaces the deepest patterns by their folders until few are left, but never goes as wide as the whole
// host.
std::set<std::string> fewer_patterns(std::set<std::string> patterns);

}  // namespace outgate
