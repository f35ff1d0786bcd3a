// Makes Outgate stand in for the command towards the shell: signals sent to Outgate reach the command, and
// Outgate stops and ends as the command does. Both are in one process group, so the terminal needs no help.
#pragma once

#include <sys/types.h>

#include <csignal>

#include "net/task.hpp"
#include "sandbox/witness.hpp"

namespace outgate {

// Every signal but those of a crash.
sigset_t supervised_signals();

// Gives the command's wait status once it has ended. The supervised signals must be blocked.
Task<int> supervise(pid_t command, Witness& witness);

// Gives the exit code for that wait status; or, if a signal killed the command, dies of the same one.
int mirror_status(int status);

}  // namespace outgate
