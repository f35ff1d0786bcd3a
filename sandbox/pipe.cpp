#include "sandbox/pipe.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sys/epoll.h>
#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "net/loop.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxFds = 16;
constexpr size_t kMaxMessageLength = 8 * kKiB;

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes{};
};

}  // namespace

std::pair<MessagePipe, MessagePipe> MessagePipe::open() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_errno("cannot create a socket pair");
  return {MessagePipe(ends[0]), MessagePipe(ends[1])};
}

bool MessagePipe::send(std::string_view text, std::span<const Fd> fds) const {
  if (fds.size() > kMaxFds) return false;
  iovec data{const_cast<char*>(text.data()), std::min(text.size(), kMaxMessageLength)};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!fds.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
    std::ranges::transform(fds, reinterpret_cast<int*>(CMSG_DATA(header)), &Fd::get);
  }
  return sendmsg(fd_.get(), &message, MSG_NOSIGNAL) > 0;
}

std::optional<MessagePipe::Message> MessagePipe::receive(int timeout_ms) const {
  pollfd wait{.fd = fd_.get(), .events = POLLIN};
  if (!fd_ || TEMP_FAILURE_RETRY(poll(&wait, 1, timeout_ms)) != 1) return std::nullopt;

  Message result{std::string(kMaxMessageLength, '\0')};
  iovec data{result.text.data(), result.text.size()};
  Control control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const ssize_t got = recvmsg(fd_.get(), &message, MSG_CMSG_CLOEXEC);
  if (got <= 0) return std::nullopt;
  result.text.resize(static_cast<size_t>(got));
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    const size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (const int fd : std::span(reinterpret_cast<const int*>(CMSG_DATA(header)), count))
      result.fds.emplace_back(fd);
  }
  return result;
}

Task<bool> MessagePipe::until_readable(Duration limit) const {
  Event event;
  const Watch watch(fd_.get(), EPOLLIN | EPOLLET, [&event](uint32_t /*events*/) { event.notify(); });
  const Deadline deadline(event, limit);
  co_await event.wait();
  co_return !deadline.expired();
}

}  // namespace outgate
