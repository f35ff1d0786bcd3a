// The fence: a network namespace with nothing but loopback, whose rules turn DNS and outward TCP to sockets
// that Outgate holds from outside, and reject everything else. There is no link to the host, so the rules
// decide only what is captured. Without them, or without Outgate, nothing leaves at all.
#pragma once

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

  // For passing them between processes.
  std::vector<Fd> to_list() &&;
  static FenceSockets from_list(std::vector<Fd> fds);
};

// Raises the fence in the calling process's network namespace, which must be new. Throws an Error.
FenceSockets raise_fence();

}  // namespace outgate
