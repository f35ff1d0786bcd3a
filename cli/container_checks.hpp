#pragma once

#include "cli/engine.hpp"
#include "sandbox/mounts.hpp"
#include "session/vault.hpp"

namespace outgate {

// Each judges a container by the engine's own description of it, so that no spelling of an option is missed.
// Each throws an Error that names the option.

// `network` is the one that Outgate asked for.
void reject_ways_out(const Json& container, std::string_view network);
// For what Podman's description leaves out, and for a volume that is a folder of the host in disguise.
void reject_unseen_mounts(const Json& container, const Engine& engine);
void reject_secrets(const Json& container, const Vault& vault);
// Rejects a mount of what `plan` hides. Gives the options that keep its read-only files so.
Words check_mounts(const Json& container, const MountPlan& plan);

}  // namespace outgate
