#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/file.hpp"
#include "base/handle.hpp"

namespace outgate {

// A listening Unix socket that only its owner can use. Its file is removed with it.
class UnixListener : NonMovable {
 public:
  // Replaces a socket file that nothing listens on. Throws an Error that names the cause.
  explicit UnixListener(std::string path);
  ~UnixListener();

  Fd take() { return std::move(socket_); }
  // For a socket that another process goes on listening at.
  void keep_file() { path_.clear(); }

 private:
  std::string path_;
  Fd socket_;
};

// Nothing, with errno set, if it cannot connect.
Fd connect_unix(const std::string& path);

// The user at the other end.
std::optional<uid_t> peer_user(int socket);

// Tells network namespaces apart: that of a socket, or for an accepted Unix socket that of its peer. Zero if
// the kernel is older than 5.14.
uint64_t network_cookie(int socket);
uint64_t own_network_cookie();

}  // namespace outgate
