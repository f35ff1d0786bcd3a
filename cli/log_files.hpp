#pragma once

#include "cli/commands.hpp"

namespace outgate {

// The logs that a command reads: those that it names, with each folder's; or else the last session's, or all,
// in the default folder. Throws an Error if that leaves none.
std::vector<std::string> find_logs(const AuditCommand& command);

}  // namespace outgate
