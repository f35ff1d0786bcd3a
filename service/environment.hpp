// What a sandbox is told: its variables, and the files that its resolver reads.
#pragma once

#include <string>
#include <vector>

#include "dns/host_config.hpp"
#include "policy/policy.hpp"
#include "sandbox/mounts.hpp"
#include "session/session.hpp"

namespace outgate {

// The placeholders, the registries and the session's name, as `NAME=VALUE`.
std::vector<std::string> session_variables(const std::string& session, const Policy& policy,
                                           const Vault& vault);

// `added`, and what `inherited` has besides, less proxy settings, any variable that holds a secret, and the
// other variables of a provider that has a credential, which its clients might prefer to the placeholder.
std::vector<std::string> sandbox_environment(const std::vector<std::string>& inherited,
                                             std::vector<std::string> added, const Policy& policy,
                                             const Vault& vault);

std::string sandbox_resolv_conf();

// Only loopback names stay, and of those only the ones that the policy does not allow. Any other entry would
// let a client connect by number to a host that it should have looked up.
std::string sandbox_hosts_file(const std::vector<HostsEntry>& hosts, const Policy& policy);

// Points a sandbox's package clients at the registries that its policy allows.
// As `NAME=VALUE`, for the clients that read a variable.
std::vector<std::string> registry_variables(const Policy& policy);

// Git's settings that turn the ssh remotes of a `git` rule's host into HTTPS, in the form of
// GIT_CONFIG_PARAMETERS. A host that has a tunnel is left out.
std::string git_remote_settings(const Policy& policy);

// For those that read only a file. It adds the files to `plan`, whose folder must be set, and gives the
// variables that name them.
std::vector<std::string> add_registry_files(const Policy& policy, MountPlan& plan);

}  // namespace outgate
