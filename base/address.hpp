#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace outgate {

// An IPv4 or IPv6 address. IPv4 is held in its mapped form, so `::ffff:10.0.0.1` and `10.0.0.1` are one
// value and no check can be passed by changing the spelling.
class Address {
 public:
  Address() = default;
  static std::optional<Address> parse(std::string_view text);
  static Address from_v4(uint32_t value);
  // From 4 or 16 bytes in network order.
  static Address from_bytes(std::string_view bytes);

  bool is_v4() const;
  uint32_t v4() const;
  // 4 or 16 bytes in network order.
  std::string_view bytes() const;
  std::string text() const;

  auto operator<=>(const Address&) const = default;

 private:
  friend class Cidr;
  std::array<uint8_t, 16> bytes_{};
};

class Cidr {
 public:
  // `ADDRESS/BITS`, or one address. Bits after the prefix are ignored.
  static std::optional<Cidr> parse(std::string_view text);
  explicit Cidr(const Address& only) : Cidr(only, 128) {}

  const Address& first() const { return first_; }
  int prefix() const { return first_.is_v4() ? bits_ - 96 : bits_; }
  bool is_single() const { return bits_ == 128; }
  bool contains(const Address& address) const;
  bool contains(const Cidr& other) const { return bits_ <= other.bits_ && contains(other.first_); }
  std::string text() const;

  bool operator==(const Cidr&) const = default;

 private:
  Cidr(const Address& address, int bits);
  Address first_;
  int bits_;
};

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

struct Endpoint {
  Address address;
  uint16_t port = 0;

  // `ADDRESS:PORT` or `[ADDRESS]:PORT`. The port may be left out if there is a default.
  static std::optional<Endpoint> parse(std::string_view text, std::optional<uint16_t> default_port = {});
  static Endpoint from(const SocketAddress& socket_address);
  SocketAddress to_socket_address() const;
  int family() const { return address.is_v4() ? AF_INET : AF_INET6; }
  std::string text() const;

  auto operator<=>(const Endpoint&) const = default;
};

// 1 to 65535.
std::optional<uint16_t> parse_port(std::string_view text);

// Splits `HOST[:PORT]`, where an IPv6 host stands in brackets. The host is not checked.
struct HostAndPort {
  std::string_view host;
  std::optional<uint16_t> port;
};
std::optional<HostAndPort> split_port(std::string_view text);

}  // namespace outgate
