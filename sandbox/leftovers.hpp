#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace outgate {

// Throws an Error if the process has gone.
Fd user_namespace_of(pid_t pid);

// Kills every process in that user namespace or below it. False if some would not end.
bool end_processes_in(const Fd& user_namespace);

}  // namespace outgate
