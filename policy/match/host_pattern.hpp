#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_name.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

// Whether anyone can register a name directly under this one.
bool is_public_suffix(const std::string& name);

// What a pattern without a port means.
enum class Ports {
  standard,  // HTTPS on 443 and HTTP on 80: allow rules.
  every,     // Deny rules and a credential's hosts.
};

// `[SCHEME://]HOST[:PORT]`, where HOST is a name, a name with wildcards, an address or a CIDR.
class HostPattern {
 public:
  // Throws an Error that names the cause.
  static HostPattern parse(std::string_view text, Ports ports);

  // Together they match every name and address, on every port.
  static std::vector<HostPattern> everything();

  bool matches_host(const HostName& host) const;
  // An opaque destination matches if either scheme would.
  bool matches_port(Scheme scheme, uint16_t port) const;
  bool matches(const Destination& destination) const {
    return matches_port(destination.scheme, destination.port) && matches_host(destination.host);
  }

  // False only if no destination matches both.
  bool may_overlap(const HostPattern& other) const;
  // True only if every destination that matches `other` matches this.
  bool covers(const HostPattern& other) const;

  // One name or one address.
  bool is_exact() const { return range_ ? range_->is_single() : name_.is_literal(); }
  // The exact host, or the labels after the last wildcard. Empty for `*` and for a wider range.
  const std::string& fixed_part() const { return fixed_part_; }
  // Whether anyone can come to own a host that matches.
  bool is_open_to_anyone() const;
  // Whether `host` lies under a public suffix that the wildcard spans, as a stranger's bucket does under
  // `*.amazonaws.com`.
  bool spans_public_suffix_of(const HostName& host) const;

  const std::string& text() const { return text_; }
  const std::optional<Cidr>& range() const { return range_; }
  const std::optional<Scheme>& scheme() const { return scheme_; }
  const std::optional<uint16_t>& port() const { return port_; }

 private:
  HostPattern() = default;
  void parse_name(std::string_view text);

  std::string text_;
  std::optional<Scheme> scheme_;
  std::optional<uint16_t> port_;
  Ports ports_ = Ports::standard;
  std::optional<Cidr> range_;
  Glob name_{"", '.'};
  std::string fixed_part_;
};

}  // namespace outgate
