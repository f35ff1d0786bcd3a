#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/address.hpp"

namespace outgate {

// Outgate's own pages are served under this name.
inline constexpr std::string_view kInternalHost = "outgate.internal";

// A checked DNS name or an address, in its one spelling: lower case, with no trailing dot or brackets.
class HostName {
 public:
  static std::optional<HostName> parse(std::string_view text);
  explicit HostName(const Address& address) : text_(address.text()), address_(address) {}

  const std::string& text() const { return text_; }
  // As it stands in a URL: an IPv6 address has brackets.
  std::string url_text() const;
  // Set if the host is given by number.
  const std::optional<Address>& address() const { return address_; }
  // `localhost`, a name under it, or a loopback address. Inside a sandbox these mean the sandbox.
  bool is_local() const;
  bool is_internal() const { return text_ == kInternalHost; }

  bool operator==(const HostName& other) const { return text_ == other.text_; }

 private:
  explicit HostName(std::string text) : text_(std::move(text)) {}
  std::string text_;
  std::optional<Address> address_;
};

// `opaque` is a connection whose content is not, or not yet, known to be HTTP.
enum class Scheme { http, https, opaque };

std::optional<Scheme> parse_scheme(std::string_view text);
constexpr uint16_t default_port(Scheme scheme) { return scheme == Scheme::http ? 80 : 443; }

struct Destination {
  Scheme scheme;
  HostName host;
  uint16_t port;

  // `HOST[:PORT]`, as in a Host header. An opaque destination needs the port.
  static std::optional<Destination> parse(Scheme scheme, std::string_view authority);
  // The reverse: the port is left out where it is the scheme's default.
  std::string authority() const;

  bool operator==(const Destination&) const = default;
};

struct Url {
  Destination destination;
  std::string target;  // Path and query; never empty.

  // An http or https URL without user information.
  static std::optional<Url> parse(std::string_view text);
  // Where a link on this page leads (RFC 3986, 5.2), without its fragment.
  std::optional<Url> resolve(std::string_view link) const;
  std::string text() const;
};

}  // namespace outgate
