#pragma once

#include <string>

#include "policy/policy.hpp"

namespace outgate {

// Reads a policy's text. Throws an Error with `FILE:LINE:`, the cause and a remedy.
PolicyDraft read_policy(const std::string& text, const std::string& file_name);

}  // namespace outgate
