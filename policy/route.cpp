#include "policy/route.hpp"

#include <algorithm>

#include "base/address_class.hpp"

namespace outgate {
namespace {

bool within(std::span<const Cidr> ranges, const Address& address) {
  return std::ranges::any_of(ranges, [&](const Cidr& range) { return range.contains(address); });
}

}  // namespace

bool Route::is_denied(const Address& address) const {
  return within(denied, address) ||
         (!denied.empty() && within(denied, translated_v4(address).value_or(address)));
}

bool Route::admits(const Address& address, std::span<const Cidr> also_permitted) const {
  if (is_denied(address) || !is_dialable(address)) return false;
  if (to) return address == to->address || address == also_to;
  return within(permitted, address) || within(also_permitted, address) || is_public(address);
}

}  // namespace outgate
