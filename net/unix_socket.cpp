#include "net/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/error.hpp"

namespace outgate {
namespace {

constexpr int kNetworkCookie = 71;  // SO_NETNS_COOKIE

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path || path.find('\0') != std::string::npos)
    fail("`{}` cannot name a socket; a path has 1 to {} bytes", printable(path), sizeof address.sun_path - 1);
  path.copy(address.sun_path, path.size());
  return address;
}

}  // namespace

Fd connect_unix(const std::string& path) {
  const sockaddr_un address = address_of(path);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout{.tv_sec = 10};
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  if (connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  return fd;
}

UnixListener::UnixListener(std::string path) : path_(std::move(path)) {
  const sockaddr_un address = address_of(path_);
  if (struct stat status{}; lstat(path_.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode)) fail("{} exists, and is not a socket; choose another path", path_);
    if (connect_unix(path_) || errno != ECONNREFUSED)
      fail("{} is in use by a running program; stop it, or choose another path", path_);
    unlink(path_.c_str());
  }
  socket_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // The file gets the socket's mode, so there is no moment at which it is open to others.
  if (!socket_ || fchmod(socket_.get(), 0600) != 0 ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen on {}", path_);
  }
}

UnixListener::~UnixListener() {
  if (!path_.empty()) unlink(path_.c_str());
}

std::optional<uid_t> peer_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer.uid)
                                                                        : std::nullopt;
}

uint64_t own_network_cookie() {
  return network_cookie(Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)).get());
}

uint64_t network_cookie(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  return getsockopt(socket, SOL_SOCKET, kNetworkCookie, &cookie, &size) == 0 ? cookie : 0;
}

}  // namespace outgate
