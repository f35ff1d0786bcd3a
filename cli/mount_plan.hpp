#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "sandbox/mounts.hpp"

namespace outgate {

// What `run` hides from its sandbox, and keeps it from changing. It adds a line to `notes` for what it
// cannot.
MountPlan plan_mounts(const RunOptions& options, const Policy& policy, const std::string& log_path,
                      std::vector<std::string>& notes);

}  // namespace outgate
