#include "base/host_name.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/address_class.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

bool is_label(std::string_view label) {
  const auto permitted = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; };
  return !label.empty() && label.size() <= 63 && std::ranges::all_of(label, permitted);
}

// inet_aton reads `127.1`, `0x7f.1` and `2130706433` as addresses, so none of them may pass for a name.
bool is_numeric(std::string_view label) {
  if (label.starts_with("0x"))
    return label.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
  return std::ranges::all_of(label, is_digit);
}

}  // namespace

std::optional<HostName> HostName::parse(std::string_view text) {
  if (const std::optional<Address> address = Address::parse(text)) return HostName(*address);
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.size() > 253) return std::nullopt;
  std::string name = lower(text);
  for (Halves halves = cut(name, "."); is_label(halves.before); halves = cut(halves.after, ".")) {
    if (halves.found) continue;
    if (is_numeric(halves.before)) break;
    return HostName(std::move(name));
  }
  return std::nullopt;
}

std::string HostName::url_text() const { return address_ && !address_->is_v4() ? '[' + text_ + ']' : text_; }

bool HostName::is_local() const {
  if (address_) return is_loopback(*address_);
  return text_ == "localhost" || text_.ends_with(".localhost");
}

std::optional<Scheme> parse_scheme(std::string_view text) {
  if (equals_ignoring_case(text, "http")) return Scheme::http;
  if (equals_ignoring_case(text, "https")) return Scheme::https;
  return std::nullopt;
}

std::optional<Destination> Destination::parse(Scheme scheme, std::string_view authority) {
  if (authority.ends_with(':')) authority.remove_suffix(1);  // An empty port is the default (RFC 3986).
  const std::optional<HostAndPort> parts = split_port(authority);
  if (!parts || (scheme == Scheme::opaque && !parts->port)) return std::nullopt;
  std::optional<HostName> host = HostName::parse(parts->host);
  if (!host) return std::nullopt;
  return Destination{scheme, std::move(*host), parts->port.value_or(default_port(scheme))};
}

std::string Destination::authority() const {
  if (scheme != Scheme::opaque && port == default_port(scheme)) return host.url_text();
  return fmt::format("{}:{}", host.url_text(), port);
}

std::optional<Url> Url::parse(std::string_view text) {
  const Halves halves = cut(text, "://");
  const std::optional<Scheme> scheme = parse_scheme(halves.before);
  if (!halves.found || !scheme) return std::nullopt;
  const std::string_view authority = halves.after.substr(0, halves.after.find_first_of("/?"));
  std::optional<Destination> destination = Destination::parse(*scheme, authority);
  if (!destination) return std::nullopt;
  std::string target(halves.after.substr(authority.size()));
  if (!target.starts_with('/')) target.insert(0, 1, '/');
  return Url{std::move(*destination), std::move(target)};
}

std::optional<Url> Url::resolve(std::string_view link) const {
  link = cut(link, "#").before;
  if (link.empty() || !std::ranges::all_of(link, is_visible)) return std::nullopt;
  if (link.starts_with("//")) return parse(std::string(cut(text(), "//").before).append(link));
  if (contains(link.substr(0, link.find_first_of("/?")), ":")) return parse(link);
  if (link.starts_with('/')) return Url{destination, std::string(link)};
  std::string path(cut(target, "?").before);
  if (!link.starts_with('?')) path.resize(path.rfind('/') + 1);
  while (link.starts_with("./") || link.starts_with("../")) {
    if (link.starts_with("..") && path.size() > 1) path.resize(path.rfind('/', path.size() - 2) + 1);
    link = cut(link, "/").after;
  }
  return Url{destination, path.append(link)};
}

std::string Url::text() const {
  return (destination.scheme == Scheme::http ? "http://" : "https://") + destination.authority() + target;
}

}  // namespace outgate
