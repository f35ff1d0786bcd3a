#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/handle.hpp"
#include "base/host_name.hpp"

namespace outgate {

// Gives each allowed name a synthetic address, so that a later connection's address tells its name.
// An address is never given again, since a client may keep it for as long as it likes.
class NameTable : NonMovable {
 public:
  // Each kind of name has a share of the table, so that made-up names cannot crowd out those of the rules.
  enum class Kind { named, wildcard, unlisted };
  static constexpr uint32_t kMaxNames = 16384;  // Under wildcards.

  explicit NameTable(const Cidr& range);

  // Nothing if the name is new and its kind's share is used up.
  std::optional<Address> address_of(const HostName& name, Kind kind);
  // The name behind a synthetic address. Any other address stands for itself.
  HostName host_at(const Address& address) const;

 private:
  uint32_t first_;
  uint32_t capacity_;
  std::array<uint32_t, 3> room_;  // By kind.
  std::deque<HostName> names_;
  std::unordered_map<std::string_view, uint32_t> index_;
};

// Throws an Error unless the text is an IPv4 range that can serve.
Cidr parse_synthetic_range(std::string_view text);

}  // namespace outgate
