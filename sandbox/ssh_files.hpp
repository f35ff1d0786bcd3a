#pragma once

#include "sandbox/mounts.hpp"

namespace outgate {

// In an ordinary user's sandbox root's files seem to be nobody's, and ssh refuses to read such a
// configuration. This covers each with a copy that is the user's own.
void add_ssh_files(MountPlan& plan);

}  // namespace outgate
