// The steps that set a sandbox up. Each has a file of its own, and throws an Error if it fails.
#pragma once

#include <string>
#include <vector>

#include "base/address.hpp"
#include "sandbox/fence.hpp"
#include "sandbox/mounts.hpp"

namespace outgate {

// Moves this process into a new user namespace, and into the others named by `flags` (CLONE_NEW…), under the
// same user and group ids. Root keeps every id, so that chown and setuid go on working. Throws an Error.
void enter_user_namespace(int flags);

// If this machine restricts user namespaces, a sentence that says how, and what to do. Otherwise empty.
std::string namespace_restriction();

// What the calling process's network namespace has. Each function throws an Error.
// Fails, naming it, if an interface other than `guest` could lead out; or if `guest` is given and cannot
// serve.
void require_no_way_out(const std::string& guest);

std::vector<Address> own_addresses();

// The fence as nftables text. It replaces any earlier fence in one step.
std::string fence_rules(const FenceSockets& sockets, const FencePlan& plan);

// Closing the ways out of a network namespace that are not packets. Each function throws an Error.
// Refuses AF_VSOCK, which no network namespace confines; io_uring, which can open such a socket unseen; and
// typing into the terminal, which would run commands in the shell outside.
// The plan can forbid more.
void filter_system_calls(const MountPlan& plan);

// A socket stays in the namespace where it was made, and an open folder leads under the masks, so inherited
// ones are closed at exec. So are those of a file that the sandbox must not read or change. Other pipes
// and files pass. As stdin, stdout or stderr, a network socket or a hidden file is an error.
void seal_inherited_descriptors(const MountPlan& plan);

// A core file would hold secrets, or be handed to a program on the host.
void forbid_core_dumps();

}  // namespace outgate
