#include "net/socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace outgate {
namespace {

constexpr unsigned kAcceptsPerTurn = 32;
std::function<void(int socket)>& socket_marker() {
  static std::function<void(int socket)> marker;
  return marker;
}

void enable(int fd, int level, int option) {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

struct Pipe {
  Fd out;
  Fd in;
};

Pipe open_pipe() {
  std::array<int, 2> ends{};
  return pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0 ? Pipe{Fd(ends[0]), Fd(ends[1])} : Pipe();
}

}  // namespace

Socket::Socket(Fd fd)
    : fd_(std::move(fd)),
      watch_(fd_.get(), EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
             [this](uint32_t events) { on_events(events); }) {}

void Socket::on_events(uint32_t events) {
  const bool lost = (events & (EPOLLERR | EPOLLHUP)) != 0;
  const bool hangup = lost || (events & EPOLLRDHUP) != 0;
  if (hangup || (events & EPOLLIN) != 0) {
    may_read_ = true;
    readable_.notify();
  }
  if (lost || (events & EPOLLOUT) != 0) {
    may_write_ = true;
    writable_.notify();
  }
  if ((hangup && !hung_up_) || (lost && !broken_)) {
    hung_up_ = true;
    broken_ = lost;
    if (on_hangup) on_hangup();
  }
}

Transfer Socket::receive(std::span<char> room) {
  if (!may_read_) return {Io::later};
  const ssize_t got = ::recv(fd_.get(), room.data(), room.size(), 0);
  if (got > 0) {
    // A short read has drained the socket. After a hangup no further event would come, so keep reading.
    may_read_ = static_cast<size_t>(got) == room.size() || hung_up_;
    return {Io::done, static_cast<size_t>(got)};
  }
  // The kernel reports a reset once, perhaps to send(). After that, the end of input proves nothing.
  if (got == 0) return {send_failed_ ? Io::broken : Io::ended};
  if (errno != EAGAIN) return {Io::broken};
  may_read_ = false;
  return {Io::later};
}

Transfer Socket::send(std::string_view bytes, bool end_follows) {
  if (!may_write_) return {Io::later};
  const ssize_t put =
      ::send(fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | (end_follows ? MSG_MORE : 0));
  return put >= 0 ? Transfer{Io::done, static_cast<size_t>(put)} : Transfer{note_failed_send()};
}

Io Socket::note_failed_send() {
  if (errno != EAGAIN) {
    send_failed_ = send_failed_ || errno != EPIPE;
    return Io::broken;
  }
  may_write_ = false;
  return Io::later;
}

// One pipe serves all sockets, since nothing is ever left in it. splice() stops at urgent data as if the
// stream had ended or run dry, so only receive() is believed about that.
Transfer Socket::splice_to(Socket& to, size_t most, Buffer& rest) {
  static Pipe spare;
  if (!may_read_ || !to.may_write_) return {Io::later};
  Pipe pipe = spare.out ? std::move(spare) : open_pipe();
  if (!pipe.out) return {Io::later};
  const ssize_t got = ::splice(fd(), nullptr, pipe.in.get(), nullptr, most, SPLICE_F_NONBLOCK);
  Transfer result{got < 0 && errno != EAGAIN ? Io::broken : Io::done};
  if (got > 0) {
    const ssize_t put =
        ::splice(pipe.out.get(), nullptr, to.fd(), nullptr, static_cast<size_t>(got), SPLICE_F_NONBLOCK);
    if (put < 0) to.note_failed_send();
    result.count = static_cast<size_t>(std::max<ssize_t>(put, 0));
    if (const size_t left = static_cast<size_t>(got) - result.count; left > 0) {
      if (!std::cmp_equal(::read(pipe.out.get(), rest.room(left).data(), left), left))
        return {Io::broken, result.count};
      rest.commit(left);
    }
  }
  spare = std::move(pipe);
  return result;
}

void Socket::reset_on_close(bool reset) {
  if (std::exchange(resets_on_close_, reset) == reset) return;
  const linger setting{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  setsockopt(fd_.get(), SOL_SOCKET, SO_LINGER, &setting, sizeof setting);
}

Inbox::Inbox(Fd fd)
    : fd_(std::move(fd)), readiness_(fd_.get(), [this](Readiness::For /*what*/) { event_.notify(); }) {}

Task<Fd> Listener::accept() {
  for (;;) {
    if (++accepted_ % kAcceptsPerTurn == 0) co_await Loop::current().end_of_turn().wait();
    Fd fd(::accept4(inbox_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd) co_return std::move(fd);
    if (errno == EAGAIN) {
      co_await inbox_.wait();
    } else if (errno != ECONNABORTED) {
      // Out of descriptors or memory. The connection waits in the kernel's queue until some are freed.
      co_await sleep_for(std::chrono::milliseconds(50));
    }
  }
}

Fd open_server_socket(const Endpoint& endpoint, int type) {
  Fd fd(::socket(endpoint.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd && type == SOCK_STREAM) {
    if (endpoint.port != 0) enable(fd.get(), SOL_SOCKET, SO_REUSEADDR);
    enable(fd.get(), IPPROTO_TCP, TCP_NODELAY);  // Accepted sockets inherit it.
  }
  SocketAddress address = endpoint.to_socket_address();
  if (!fd || ::bind(fd.get(), address.get(), address.size) != 0 ||
      (type == SOCK_STREAM && ::listen(fd.get(), SOMAXCONN) != 0)) {
    fail_errno("cannot listen on {}", endpoint.text());
  }
  return fd;
}

Endpoint local_endpoint(int fd) {
  SocketAddress address;
  if (::getsockname(fd, address.get(), &address.size) != 0) fail_errno("cannot read a socket's address");
  return Endpoint::from(address);
}

void start_marking_sockets() {
  if (setsockopt(open_client_socket(AF_INET).get(), SOL_SOCKET, SO_MARK, &kOwnMark, sizeof kOwnMark) != 0)
    fail_errno("--pod needs the capability NET_ADMIN");
  mark_sockets_with([](int socket) { setsockopt(socket, SOL_SOCKET, SO_MARK, &kOwnMark, sizeof kOwnMark); });
}

void mark_sockets_with(std::function<void(int socket)> marker) { socket_marker() = std::move(marker); }

void mark_as_own(int socket) {
  if (socket >= 0 && socket_marker()) socket_marker()(socket);
}

Fd open_client_socket(int family) {
  Fd fd(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  mark_as_own(fd.get());
  return fd;
}

Task<Connected> connect_socket(Fd fd, Endpoint endpoint) {
  Connected result;
  SocketAddress address = endpoint.to_socket_address();
  if (!fd || (::connect(fd.get(), address.get(), address.size) != 0 && errno != EINPROGRESS)) {
    result.error = errno;
    co_return std::move(result);
  }
  enable(fd.get(), IPPROTO_TCP, TCP_NODELAY);
  Event settled;
  std::optional<Watch> watch(std::in_place, fd.get(), EPOLLOUT | EPOLLET,
                             [&settled](uint32_t) { settled.notify(); });
  co_await settled.wait();
  watch.reset();
  socklen_t size = sizeof result.error;
  if (getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &result.error, &size) != 0) result.error = errno;
  if (result.error == 0) result.fd = std::move(fd);
  co_return std::move(result);
}

}  // namespace outgate
