#pragma once

#include <filesystem>
#include <vector>

namespace outgate {

// The Unix sockets, and folders of them, through which a sandbox could have the host resolve a name or act
// for it. Some come from Outgate's own environment. They need not exist.
std::vector<std::filesystem::path> host_socket_paths();

}  // namespace outgate
