// Points a sandbox's package clients at the registries that its policy allows.
#pragma once

#include <string>
#include <vector>

#include "policy/policy.hpp"
#include "sandbox/mounts.hpp"

namespace outgate {

// As `NAME=VALUE`, for the clients that read a variable.
std::vector<std::string> registry_variables(const Policy& policy);

// For those that read only a file. It adds the files to `plan`, whose folder must be set, and gives the
// variables that name them.
std::vector<std::string> add_registry_files(const Policy& policy, MountPlan& plan);

}  // namespace outgate
