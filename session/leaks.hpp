// Tells the person who started Outgate that `scan` let a secret leave.
#pragma once

#include <optional>
#include <string>

#include "audit/record.hpp"

namespace outgate {

// A line with the kinds of secret and no text of the sandbox's, unless there were none or they were refused.
std::optional<std::string> notice_of_leak(const Crossing& crossing);
std::optional<std::string> notice_of_leak(const Outcome& outcome);

}  // namespace outgate
