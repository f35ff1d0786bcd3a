#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "identity/command.hpp"
#include "policy/policy.hpp"
#include "session/vault.hpp"

namespace outgate {

// Reads each secret from its variable, file, command or login. A token that has yet to be minted is left out.
// Throws an Error that names the credential and the cause, and never the value.
Secrets read_secrets(const Policy& policy);
SecretValue read_credential(const CredentialSpec& spec, Asking asking);
// Whether its variable is set, its file has something at its pointer, or its program is installed.
bool has_secret(const CredentialSpec& spec);

// The file of a source that is one.
std::filesystem::path source_file(const SecretSource& source);
// The sources of a policy's credentials and verifiers.
std::vector<const SecretSource*> secret_sources(const Policy& policy);

}  // namespace outgate
