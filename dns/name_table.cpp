#include "dns/name_table.hpp"

#include <algorithm>

#include "base/address_class.hpp"
#include "base/error.hpp"

namespace outgate {

NameTable::NameTable(const Cidr& range)
    : first_(range.first().v4() + 1),
      capacity_((uint32_t{1} << (32 - range.prefix())) - 2),
      room_{4 * kMaxNames, std::min(kMaxNames, capacity_ * 3 / 4), std::min(kMaxNames / 4, capacity_ / 8)} {
  address_of(HostName::parse(kInternalHost).value(),
             Kind::named);  // So that /why can be reached when the table is full.
}

std::optional<Address> NameTable::address_of(const HostName& name, Kind kind) {
  auto found = index_.find(name.text());
  if (found == index_.end()) {
    uint32_t& room = room_.at(static_cast<size_t>(kind));
    if (names_.size() == capacity_ || room == 0) return std::nullopt;
    --room;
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
