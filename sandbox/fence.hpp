// The fence: a network namespace with nothing but loopback, whose rules turn DNS and outward TCP to sockets
// that Outgate holds from outside, and reject everything else. There is no link to the host, so the rules
// decide only what is captured. Without them, or without Outgate, nothing leaves at all.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace outgate {

struct FenceSockets {
  struct Family {
    Fd captured;
    Fd dns_datagrams;
    Fd dns_connections;
  };

  Fd explicit_proxy;
  Fd packet_log;
  std::vector<Family> families;  // IPv4, and IPv6 if the kernel has it.

  std::optional<Family> guest;  // IPv4.
  Fd guest_proxy;

  // For passing them between processes.
  std::vector<Fd> to_list() &&;
  static FenceSockets from_list(std::vector<Fd> fds);
};

struct FencePlan {
  bool is_attached = false;  // The namespace is someone else's, and may hold a fence whose Outgate has died.
  bool is_pod = false;       // It has a real interface, which only Outgate's own sockets may use.
  std::string guest;         // An interface behind which the sandbox is.
  std::vector<uint16_t> forwarded;  // Ports of its loopback that are captured too.
};

// In an attached namespace the explicit proxy has a fixed address, so that it outlives a daemon.
inline constexpr uint16_t kAttachedProxyPort = 3128;
std::string attached_proxy_url();

// Raises the fence in the calling process's network namespace. `take` gets the sockets as soon as it holds,
// which is well before the kernel lets this return. Throws an Error.
void raise_fence(const FencePlan& plan, const std::function<void(FenceSockets)>& take);

}  // namespace outgate
