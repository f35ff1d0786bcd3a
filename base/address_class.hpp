// Which addresses are on the public internet. The address guard is built on these pure functions.
#pragma once

#include <optional>

#include "base/address.hpp"

namespace outgate {

// False for loopback, private, link-local, cloud metadata, documentation and other special addresses,
// also when one is wrapped in an IPv6 address.
bool is_public(const Address& address);

bool is_loopback(const Address& address);

// False for the unspecified, multicast and broadcast addresses, which no setting permits. Linux would
// take a connection to 0.0.0.0 to the host's loopback.
bool is_dialable(const Address& address);

// Whether the whole range lies in one non-public block: true for 10.20.0.0/16, false for 0.0.0.0/0.
bool is_non_public_range(const Cidr& range);

// A sandbox's own address: RFC 7600's dummy, which no network routes.
inline Address fence_address() { return Address::from_v4(0xc0000008); }

// The IPv4 address that a NAT64 gateway would take this one to.
std::optional<Address> translated_v4(const Address& address);

}  // namespace outgate
