#pragma once

#include <filesystem>
#include <vector>

namespace outgate {

// The Unix sockets, and folders of them, through which a sandbox could have the host resolve a name or act
// for it. Some come from Outgate's own environment. They need not exist.
std::vector<std::filesystem::path> host_socket_paths();

// Those through which a program can type at the user's terminals: of tmux, screen, zellij and displays. It
// makes tmux's folders, so that a server which is started later is hidden too.
std::vector<std::filesystem::path> terminal_socket_paths();

}  // namespace outgate
