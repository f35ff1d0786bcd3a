#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/file.hpp"

namespace outgate {

// The remedy where the kernel does not load modules by itself. From Linux 6.2 there is no nft_objref.
inline constexpr std::string_view kLoadModules =
    "as root, run: modprobe -qa nft_chain_nat nft_ct nft_fib_inet nft_redir nft_reject_inet nft_log "
    "nfnetlink_log nft_objref";

// Throws an Error.
Fd open_netlink(int family);

// One request to the kernel, built with libmnl.
class NetlinkRequest {
 public:
  template <typename Header>
  NetlinkRequest(int type, int flags, const Header& header) {
    message_ = mnl_nlmsg_put_header(buffer_.data());
    message_->nlmsg_type = static_cast<uint16_t>(type);
    message_->nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags);
    *static_cast<Header*>(mnl_nlmsg_put_extra_header(message_, sizeof header)) = header;
  }
  NetlinkRequest(const NetlinkRequest&) = delete;

  NetlinkRequest& bytes(uint16_t type, std::string_view value) {
    mnl_attr_put(message_, type, value.size(), value.data());
    return *this;
  }
  template <typename Value>
  NetlinkRequest& value(uint16_t type, const Value& value) {
    mnl_attr_put(message_, type, sizeof value, &value);
    return *this;
  }

  bool send(int fd) const;
  // Sends it and reads up to its acknowledgement. Other messages go to `on_message`. False, with errno set,
  // if the kernel refuses.
  bool perform(int fd, const std::function<void(const nlmsghdr&)>& on_message = {}) const;

 private:
  alignas(nlmsghdr) std::array<char, 512> buffer_{};
  nlmsghdr* message_;
};

// Reads one datagram without waiting, and gives each message in it to `on_message`. False, with errno set, if
// there was none.
bool read_netlink(int fd, const std::function<void(const nlmsghdr&)>& on_message);

// The value of an attribute among `attributes`; empty if it is not there.
std::string_view find_attribute(std::string_view attributes, uint16_t type);
// The attributes of a message whose own header is `header_size` long.
std::string_view attributes_of(const nlmsghdr& message, size_t header_size);

}  // namespace outgate
