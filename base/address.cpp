#include "base/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <fmt/compile.h>
#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

template <typename T>
std::string_view raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (text.empty() || text.size() >= INET6_ADDRSTRLEN || !std::ranges::all_of(text, is_visible)) {
    return std::nullopt;
  }
  if (contains(text, ":")) {
    in6_addr v6{};
    if (inet_pton(AF_INET6, std::string(text).c_str(), &v6) == 1) return from_bytes(raw(v6));
  } else if (is_digit(text.back())) {
    in_addr v4{};
    if (inet_pton(AF_INET, std::string(text).c_str(), &v4) == 1) return from_bytes(raw(v4));
  }
  return std::nullopt;
}

Address Address::from_v4(uint32_t value) { return from_bytes(raw(htonl(value))); }

Address Address::from_bytes(std::string_view bytes) {
  Address address;
  if (bytes.size() == 4) {
    std::ranges::copy(bytes, std::ranges::copy(kMappedPrefix, address.bytes_.begin()).out);
  } else if (bytes.size() == 16) {
    std::ranges::copy(bytes, address.bytes_.begin());
  }
  return address;
}

bool Address::is_v4() const { return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes_.begin()); }

uint32_t Address::v4() const { return static_cast<uint32_t>(ByteReader(bytes()).number(4)); }

std::string_view Address::bytes() const { return raw(bytes_).substr(is_v4() ? kMappedPrefix.size() : 0); }

std::string Address::text() const {
  if (is_v4()) return fmt::format(FMT_COMPILE("{}.{}.{}.{}"), bytes_[12], bytes_[13], bytes_[14], bytes_[15]);
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(AF_INET6, bytes_.data(), buffer.data(), buffer.size());
}

Cidr::Cidr(const Address& address, int bits) : first_(address), bits_(bits) {
  for (uint8_t& byte : first_.bytes_) {
    byte &= static_cast<uint8_t>(0xff00 >> std::clamp(bits, 0, 8));
    bits -= 8;
  }
}

std::optional<Cidr> Cidr::parse(std::string_view text) {
  const Halves halves = cut(text, "/");
  const std::optional<Address> address = Address::parse(halves.before);
  if (!address) return std::nullopt;
  if (!halves.found) return Cidr(*address);
  const uint64_t width = outgate::contains(halves.before, ":") ? 128 : 32;
  const std::optional<uint64_t> prefix = parse_unsigned(halves.after);
  if (!prefix || *prefix > width) return std::nullopt;
  return Cidr(*address, static_cast<int>(*prefix + 128 - width));
}

bool Cidr::contains(const Address& address) const {
  const auto whole = static_cast<size_t>(bits_ / 8);
  return address.is_v4() == first_.is_v4() &&
         std::memcmp(address.bytes_.data(), first_.bytes_.data(), whole) == 0 &&
         (bits_ % 8 == 0 || (address.bytes_[whole] ^ first_.bytes_[whole]) >> (8 - bits_ % 8) == 0);
}

std::string Cidr::text() const {
  return is_single() ? first_.text() : fmt::format("{}/{}", first_.text(), prefix());
}

std::optional<Endpoint> Endpoint::parse(std::string_view text, std::optional<uint16_t> default_port) {
  const std::optional<HostAndPort> parts = Address::parse(text) ? HostAndPort{text, {}} : split_port(text);
  if (!parts) return std::nullopt;
  const std::optional<Address> address = Address::parse(parts->host);
  const std::optional<uint16_t> port = parts->port ? parts->port : default_port;
  if (!address || !port) return std::nullopt;
  return Endpoint{*address, *port};
}

Endpoint Endpoint::from(const SocketAddress& socket_address) {
  if (socket_address.storage.ss_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(socket_address.storage);
    return {Address::from_bytes(raw(v4.sin_addr)), ntohs(v4.sin_port)};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(socket_address.storage);
  return {Address::from_bytes(raw(v6.sin6_addr)), ntohs(v6.sin6_port)};
}

SocketAddress Endpoint::to_socket_address() const {
  SocketAddress result;
  result.storage.ss_family = static_cast<sa_family_t>(family());
  if (address.is_v4()) {
    auto& v4 = reinterpret_cast<sockaddr_in&>(result.storage);
    v4.sin_port = htons(port);
    v4.sin_addr.s_addr = htonl(address.v4());
    result.size = sizeof v4;
  } else {
    auto& v6 = reinterpret_cast<sockaddr_in6&>(result.storage);
    v6.sin6_port = htons(port);
    std::memcpy(&v6.sin6_addr, address.bytes().data(), sizeof v6.sin6_addr);
    result.size = sizeof v6;
  }
  return result;
}

std::string Endpoint::text() const {
  return address.is_v4() ? fmt::format("{}:{}", address.text(), port)
                         : fmt::format("[{}]:{}", address.text(), port);
}

std::optional<uint16_t> parse_port(std::string_view text) {
  const std::optional<uint64_t> port = parse_unsigned(text);
  if (!port || *port == 0 || *port > 65535) return std::nullopt;
  return static_cast<uint16_t>(*port);
}

std::optional<HostAndPort> split_port(std::string_view text) {
  Halves halves = cut(text, ":");
  std::string_view host = halves.before;
  if (text.starts_with('[')) {
    const Halves bracketed = cut(text.substr(1), "]");
    host = bracketed.before;
    halves = cut(bracketed.after, ":");
    if (!bracketed.found || !halves.before.empty() || !contains(host, ":")) return std::nullopt;
  }
  if (!halves.found) return HostAndPort{host, std::nullopt};
  const std::optional<uint16_t> port = parse_port(halves.after);
  if (!port) return std::nullopt;
  return HostAndPort{host, port};
}

}  // namespace outgate
