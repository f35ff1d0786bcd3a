// Closing the ways out of a network namespace that are not packets. Each function throws an Error.
#pragma once

#include "sandbox/mounts.hpp"

namespace outgate {

// Refuses AF_VSOCK, which no network namespace confines; io_uring, which can open such a socket unseen; and
// typing into the terminal, which would run commands in the shell outside.
void filter_system_calls();

// A socket stays in the namespace where it was made, and an open folder leads under the masks, so inherited
// ones are closed at exec. So are those of a file that the sandbox must not read or change. Other pipes
// and files pass. As stdin, stdout or stderr, a network socket or a hidden file is an error.
void seal_inherited_descriptors(const MountPlan& plan);

// A core file would hold secrets, or be handed to a program on the host.
void forbid_core_dumps();

}  // namespace outgate
