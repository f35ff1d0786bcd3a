#include "dns/name_table.hpp"

#include <algorithm>

#include "base/address_class.hpp"
#include "base/error.hpp"

namespace outgate {

NameTable::NameTable(const Cidr& range)
    : first_(range.first().v4() + 1),
      capacity_(std::min(kMaxNames, (uint32_t{1} << (32 - range.prefix())) - 2)) {
  address_of(HostName::parse(kInternalHost).value());  // So that /why can be reached when the table is full.
}

std::optional<Address> NameTable::address_of(const HostName& name) {
  auto found = index_.find(name.text());
  if (found == index_.end()) {
    if (names_.size() == capacity_) return std::nullopt;
    const auto offset = static_cast<uint32_t>(names_.size());
    found = index_.emplace(names_.emplace_back(name).text(), offset).first;
  }
  return Address::from_v4(first_ + found->second);
}

HostName NameTable::host_at(const Address& address) const {
  const uint32_t offset = address.v4() - first_;
  return address.is_v4() && offset < names_.size() ? names_[offset] : HostName(address);
}

Cidr parse_synthetic_range(std::string_view text) {
  const std::optional<Cidr> range = Cidr::parse(text);
  if (!range || !range->first().is_v4() || range->prefix() < 8 || range->prefix() > 29) {
    fail("`{}` is not an IPv4 range from /8 to /29, such as 198.18.0.0/15", text);
  }
  if (is_loopback(range->first()) || !is_dialable(range->first()) || range->contains(fence_address())) {
    fail("connections to {} would not leave the sandbox; choose another range", text);
  }
  return *range;
}

}  // namespace outgate
