#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "net/task.hpp"
#include "policy/policy.hpp"
#include "session/vault.hpp"

namespace outgate {

// Reads each secret from its variable, file or command. A relative file is looked for in `folder`. Throws an
// Error that names the credential and the cause, and never the value.
Secrets read_secrets(const Policy& policy, const std::filesystem::path& folder);

using OnReading = std::function<Task<>(std::string credential, SecretValue value)>;

// Reads a credential's source again at each `refresh`, without blocking the loop. If that fails, the last
// value stays.
Task<> keep_fresh(CredentialSpec spec, std::filesystem::path folder, OnReading on_reading,
                  std::function<void(const std::string&)> on_failure);

// The file of a source that is one.
std::filesystem::path source_file(const SecretSource& source, const std::filesystem::path& folder);
// The sources of a policy's credentials and verifiers.
std::vector<const SecretSource*> secret_sources(const Policy& policy);

}  // namespace outgate
