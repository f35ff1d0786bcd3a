#include "policy/match/host_pattern.hpp"

#include <idn2.h>
#include <libpsl.h>

#include <algorithm>
#include <cstring>

#include "base/address_class.hpp"
#include "base/error.hpp"
#include "base/handle.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

const psl_ctx_t* public_suffixes() {
  static const psl_ctx_t* const list = psl_latest(nullptr);
  if (list == nullptr) fail("the public suffix list is missing; install the `publicsuffix` package");
  return list;
}

// Clients send international names in their ASCII form, so patterns are compared in it.
std::string ascii_label(std::string_view label) {
  if (std::ranges::all_of(label, [](char c) { return (c & 0x80) == 0; })) return lower(label);
  char* converted = nullptr;
  const int result =
      idn2_to_ascii_8z(std::string(label).c_str(), &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const Handle<char, idn2_free> owner(converted);
  if (result != IDN2_OK || contains(label, "*")) fail("`{}` is not a valid international name", label);
  return converted;
}

template <typename Test>
bool for_any_port(const HostPattern& a, const HostPattern& b, Test test) {
  constexpr uint16_t kAnyOther = 1;
  for (const uint16_t port :
       {uint16_t{80}, uint16_t{443}, a.port().value_or(kAnyOther), b.port().value_or(kAnyOther)}) {
    for (const Scheme scheme : {Scheme::http, Scheme::https}) {
      if (test(a.matches_port(scheme, port), b.matches_port(scheme, port))) return true;
    }
  }
  return false;
}

}  // namespace

bool is_public_suffix(const std::string& name) {
  return psl_is_public_suffix(public_suffixes(), name.c_str()) != 0;
}

HostPattern HostPattern::parse(std::string_view text, Ports ports) {
  HostPattern pattern;
  pattern.text_ = text;
  pattern.ports_ = ports;
  if (const Halves halves = cut(text, "://"); halves.found) {
    pattern.scheme_ = parse_scheme(halves.before);
    if (!pattern.scheme_) fail("`{}` has an unknown scheme; write http:// or https://, or none", text);
    text = halves.after;
  }
  const std::optional<HostAndPort> parts = Cidr::parse(text) ? HostAndPort{text, {}} : split_port(text);
  if (parts) pattern.range_ = Cidr::parse(parts->host);
  if (!pattern.range_ && contains(text, "/")) {
    fail("`{}` is not a host; write the host alone, and the path under `paths`", pattern.text_);
  }
  if (!parts) fail("`{}` is not HOST or HOST:PORT, with a port from 1 to 65535", pattern.text_);
  pattern.port_ = parts->port;
  if (!pattern.range_) {
    pattern.parse_name(parts->host);
  } else if (pattern.range_->is_single()) {
    pattern.fixed_part_ = pattern.range_->text();
  }
  return pattern;
}

void HostPattern::parse_name(std::string_view text) {
  if (text.starts_with('.')) fail("`{}` starts with a dot; for every name under it, write `*{}`", text, text);
  if (contains(text, "**")) fail("`{}` has `**`; in a host, a leading `*.` already spans any depth", text);
  if (text.ends_with('.')) text.remove_suffix(1);
  std::vector<std::string> labels;
  for (const std::string_view label : split(text, ".")) labels.push_back(ascii_label(label));
  const std::string name = join(labels, ".");

  // The matcher's own parser decides what a name is, so no pattern loads that nothing can match.
  const std::optional<HostName> example = HostName::parse(replace_all(name, "*", "a"));
  if (!example || example->address()) fail("`{}` is not a host name, an address or a CIDR", text_);

  const size_t star = name.rfind('*');
  fixed_part_ = star == std::string::npos ? name : cut(std::string_view(name).substr(star), ".").after;
  name_ = Glob(name == "*" || name.starts_with("*.") ? '*' + name : name, '.');
}

bool HostPattern::matches_host(const HostName& host) const {
  if (host.address()) return range_ && range_->contains(*host.address());
  return !range_ && name_.matches(host.text());
}

bool HostPattern::matches_port(Scheme scheme, uint16_t port) const {
  if (scheme == Scheme::opaque) return matches_port(Scheme::http, port) || matches_port(Scheme::https, port);
  if (scheme_ && scheme_ != scheme) return false;
  return port_ ? port_ == port : ports_ == Ports::every || port == default_port(scheme);
}

bool HostPattern::may_overlap(const HostPattern& other) const {
  if (range_.has_value() != other.range_.has_value()) return false;
  const bool hosts = range_ ? range_->contains(*other.range_) || other.range_->contains(*range_)
                            : name_.may_overlap(other.name_);
  return hosts && for_any_port(*this, other, [](bool mine, bool theirs) { return mine && theirs; });
}

bool HostPattern::covers(const HostPattern& other) const {
  if (range_.has_value() != other.range_.has_value()) return false;
  const bool any_depth = name_.text() == "**" || name_.text() == "**." + fixed_part_;
  const bool hosts = range_ ? range_->contains(*other.range_)
                            : name_.covers(other.name_) || (any_depth && name_.matches(other.name_.text()));
  return hosts && !for_any_port(*this, other, [](bool mine, bool theirs) { return theirs && !mine; });
}

bool HostPattern::is_open_to_anyone() const {
  if (is_exact()) return false;
  if (range_) return range_->prefix() < (range_->first().is_v4() ? 8 : 16) && !is_non_public_range(*range_);
  return fixed_part_.empty() || is_public_suffix(fixed_part_);
}

bool HostPattern::spans_public_suffix_of(const HostName& host) const {
  if (range_ || is_exact()) return false;
  return std::strlen(psl_unregistrable_domain(public_suffixes(), host.text().c_str())) >= fixed_part_.size();
}

std::vector<HostPattern> HostPattern::everything() {
  return {parse("*", Ports::every), parse("0.0.0.0/0", Ports::every), parse("::/0", Ports::every)};
}

}  // namespace outgate
