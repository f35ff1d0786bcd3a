// Where the control sockets of a user's `run` and `attach` sessions are.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "net/unix_socket.hpp"

namespace outgate {

// Those that are this user's alone, best first. It makes them if it can, so that they can be hidden.
std::vector<std::filesystem::path> control_folders();
// Those that a process listens at in this network namespace, which no sandbox can.
std::vector<std::string> control_sockets();

// Null if there is no place for it, or the kernel cannot tell a sandbox from whoever controls it.
std::unique_ptr<UnixListener> open_control_socket();
// For a connection to one of control_sockets(): whether it is to the process that made that.
bool is_own_server(int socket, const std::string& path);

}  // namespace outgate
