#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "policy/policy.hpp"
#include "session/vault.hpp"

namespace outgate {

// Reads each credential's secret from its variable, file or command. A relative file is looked for in
// `folder`. Throws an Error that names the credential and the cause, and never the value.
Secrets read_secrets(const Policy& policy, const std::filesystem::path& folder);

// The files among those sources.
std::vector<std::string> secret_files(const Policy& policy, const std::filesystem::path& folder);

}  // namespace outgate
