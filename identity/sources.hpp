#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "identity/command.hpp"
#include "policy/policy.hpp"
#include "session/vault.hpp"

namespace outgate {

// Reads each secret from its variable, file or command. A relative file is looked for in `folder`. Throws an
// Error that names the credential and the cause, and never the value.
Secrets read_secrets(const Policy& policy, const std::filesystem::path& folder);
SecretValue read_credential(const CredentialSpec& spec, const std::filesystem::path& folder, Asking asking);

// The file of a source that is one.
std::filesystem::path source_file(const SecretSource& source, const std::filesystem::path& folder);
// The sources of a policy's credentials and verifiers.
std::vector<const SecretSource*> secret_sources(const Policy& policy);

}  // namespace outgate
