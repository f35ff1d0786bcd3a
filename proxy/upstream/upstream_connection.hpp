#pragma once

#include <memory>
#include <string>

#include "net/stream.hpp"
#include "proxy/upstream/company_proxy.hpp"

namespace outgate {

// A connection to an origin.
struct UpstreamConnection {
  UpstreamConnection(Fd fd, const Address& peer) : stream(std::move(fd)), address(peer) {}

  Stream stream;
  Address address;
  std::string key;                          // Links with one key can stand in for each other.
  bool through_proxy = false;               // Then the address is the company proxy's.
  const CompanyProxy* forwarder = nullptr;  // Set if that proxy takes each request itself, not a tunnel.
  bool reused = false;
  Instant idle_since;
};

using ConnectionPtr = std::unique_ptr<UpstreamConnection>;

}  // namespace outgate
