#include "base/address_class.hpp"

#include <algorithm>
#include <initializer_list>
#include <vector>

namespace outgate {
namespace {

std::vector<Cidr> ranges(std::initializer_list<std::string_view> texts) {
  std::vector<Cidr> result;
  for (const std::string_view text : texts) result.push_back(Cidr::parse(text).value());
  return result;
}

template <typename T>
bool within(const std::vector<Cidr>& blocks, const T& value) {
  return std::ranges::any_of(blocks, [&](const Cidr& block) { return block.contains(value); });
}

// IANA's special-purpose registries, and Azure's metadata service, which has an ordinary address.
// Public IPv6 is 2000::/3, less protocol assignments (with Teredo), documentation and 6to4.
const std::vector<Cidr>& non_public() {
  static const std::vector<Cidr> blocks =
      ranges({"0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10",   "127.0.0.0/8",    "168.63.129.16",
              "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",   "192.88.99.0/24",
              "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
              "::/3",           "4000::/2",      "8000::/1",        "2001::/23",      "2001:db8::/32",
              "2002::/16",      "3fff::/20"});
  return blocks;
}

}  // namespace

std::optional<Address> translated_v4(const Address& address) {
  static const std::vector<Cidr> nat64 = ranges({"64:ff9b::/96"});
  if (!within(nat64, address)) return std::nullopt;
  return Address::from_bytes(address.bytes().substr(12));
}

bool is_public(const Address& address) {
  return !within(non_public(), translated_v4(address).value_or(address));
}

bool is_loopback(const Address& address) {
  static const std::vector<Cidr> blocks = ranges({"127.0.0.0/8", "::1"});
  return within(blocks, address);
}

bool is_dialable(const Address& address) {
  static const std::vector<Cidr> blocks =
      ranges({"0.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::", "ff00::/8"});
  return !within(blocks, address);
}

bool is_non_public_range(const Cidr& range) { return within(non_public(), range); }

}  // namespace outgate
