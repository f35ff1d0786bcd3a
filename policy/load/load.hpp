#pragma once

#include <string>

#include "policy/policy.hpp"

namespace outgate {

// Reads a policy's text. Throws an Error with `FILE:LINE:`, the cause and a remedy. Without `has_sources`,
// its secrets are given from outside, and it may not say where to read them.
PolicyDraft read_policy(const std::string& text, const std::string& file_name, bool has_sources = true);

}  // namespace outgate
