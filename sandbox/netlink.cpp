#include "sandbox/netlink.hpp"

#include <sys/socket.h>

#include <optional>

#include "base/error.hpp"
#include "net/buffer.hpp"

namespace outgate {

Fd open_netlink(int family) {
  Fd fd(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, family));
  if (!fd && errno == EPROTONOSUPPORT) fail("the kernel has no netfilter ({})", kLoadModules);
  if (!fd) fail_errno("cannot open a netlink socket");
  return fd;
}

bool read_netlink(int fd, const std::function<void(const nlmsghdr&)>& on_message) {
  Buffer buffer;
  const std::span<char> room = buffer.room(kReadSize);
  auto left = static_cast<int>(recv(fd, room.data(), room.size(), 0));
  if (left < 0) return false;
  for (const auto* message = reinterpret_cast<const nlmsghdr*>(room.data()); mnl_nlmsg_ok(message, left);
       message = mnl_nlmsg_next(message, &left)) {
    on_message(*message);
  }
  return true;
}

bool NetlinkRequest::send(int fd) const {
  return ::send(fd, message_, message_->nlmsg_len, MSG_DONTWAIT) >= 0;
}

// The kernel handles a request inside send(), so its answer is there at once.
bool NetlinkRequest::perform(int fd, const std::function<void(const nlmsghdr&)>& on_message) const {
  if (!send(fd)) return false;
  std::optional<int> error;
  const auto sort = [&](const nlmsghdr& message) {
    if (message.nlmsg_type == NLMSG_ERROR) {
      error = -static_cast<const nlmsgerr*>(mnl_nlmsg_get_payload(&message))->error;
    } else if (on_message) {
      on_message(message);
    }
  };
  while (!error) {
    if (!read_netlink(fd, sort) && errno != ENOBUFS) return false;
  }
  errno = *error;
  return *error == 0;
}

std::string_view attributes_of(const nlmsghdr& message, size_t header_size) {
  const std::string_view payload(static_cast<const char*>(mnl_nlmsg_get_payload(&message)),
                                 mnl_nlmsg_get_payload_len(&message));
  return payload.substr(std::min(payload.size(), MNL_ALIGN(header_size)));
}

std::string_view find_attribute(std::string_view attributes, uint16_t type) {
  const char* end = attributes.data() + attributes.size();
  for (const auto* attribute = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(attribute, static_cast<int>(end - reinterpret_cast<const char*>(attribute)));
       attribute = mnl_attr_next(attribute)) {
    if (mnl_attr_get_type(attribute) == type) {
      return {static_cast<const char*>(mnl_attr_get_payload(attribute)), mnl_attr_get_payload_len(attribute)};
    }
  }
  return {};
}

}  // namespace outgate
