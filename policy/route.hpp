#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/address.hpp"

namespace outgate {

// Where an allowed crossing may be dialled: the address guard.
struct Route {
  std::optional<Endpoint> to;   // Dial this instead of resolving the host.
  std::vector<Cidr> permitted;  // Non-public ranges that its rules permit.
  std::vector<Cidr> denied;     // Ranges that a deny rule closes to it.

  size_t wildcard_bytes = 0;  // How much of the name a wildcard left to the sandbox.
  bool is_named = false;      // A rule gives the name in full, so the host's search list may complete it.
  std::optional<Address> also_to;  // The other loopback, if `to` stands for either.
  bool is_to_decider = false;      // No other may lead to its address.

  bool is_denied(const Address& address) const;
  // `also_permitted` holds the ranges of --allow-address.
  bool admits(const Address& address, std::span<const Cidr> also_permitted) const;
};

}  // namespace outgate
