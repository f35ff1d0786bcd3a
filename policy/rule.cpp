#include "policy/rule.hpp"

#include <algorithm>

#include "base/address_class.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/http.hpp"
#include "base/text.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {
namespace {

std::string_view without_trailing_slashes(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

bool names_local_host(const HostPattern& host) {
  if (host.range()) return is_loopback(host.range()->first());
  const std::optional<HostName> fixed = HostName::parse(host.fixed_part());
  return fixed && fixed->is_local();
}

}  // namespace

void Rule::add_host(std::string_view text) {
  hosts.push_back(HostPattern::parse(text, effect == Effect::allow ? Ports::standard : Ports::every));
}

void Rule::add_method(std::string_view text) {
  const std::string method = upper(text);
  if (!is_one_of(method, known_methods())) {
    if (contains(text, ",") || contains(text, " "))
      fail("`{}` is not one method; write a list: [GET, POST]", text);
    const std::optional<std::string_view> close = closest_word(method, known_methods());
    fail("`{}` is not a method that a rule can name{}", text,
         close ? fmt::format("; did you mean {}?", *close) : "; write one such as GET or POST");
  }
  methods.push_back(method);
}

void Rule::add_path(std::string_view text) {
  if (!text.starts_with('/')) fail("the path `{}` does not start with a slash; write `/{}`", text, text);
  if (text.find_first_of("?#") != std::string_view::npos) {
    fail("the path `{}` has a query or fragment; leave it out, and list parameters under `query`", text);
  }
  if (contains(text, "***"))
    fail("the path `{}` has `***`; `*` stays within a segment and `**` spans them", text);
  for (const std::string_view segment : split(text, "/")) {
    if (segment == "." || segment == "..")
      fail("the path `{}` has a dot segment; write where it leads", text);
  }
  std::vector<std::string> literals;
  for (const std::string_view literal : split(text, "*")) literals.push_back(comparable_path(literal));
  const std::string pattern = join(literals, "*");
  paths.emplace_back(effect == Effect::deny ? lower(without_trailing_slashes(pattern)) : pattern, '/');
}

void Rule::check_hosts() const {
  for (const HostPattern& host : hosts) {
    if (host.fixed_part() == kInternalHost) fail("`{}` is Outgate's own name; remove the rule", host.text());
    if (effect == Effect::deny && host.range()) continue;
    if (names_local_host(host)) {
      fail(
          "`{}` is loopback, which always means the sandbox itself and takes no rule; to reach a server on "
          "the "
          "host, give it a name: {{host: \"model.internal:8080\", to: \"127.0.0.1:8080\"}}",
          host.text());
    }
    if (effect == Effect::allow && !unsafe_wildcard && host.is_open_to_anyone()) {
      fail(
          "anyone can own a host that matches `{}`; name the hosts, or accept that in a policy file with "
          "{{host: \"{}\", unsafe_wildcard: true}}",
          host.text(), host.text());
    }
  }
}

Rule Rule::for_redirects() const {
  return {.location = location,
          .hosts = redirects_to,
          .methods = has_kind(&RuleKind::follows_writes) || !issues.empty()
                         ? std::vector<std::string>{"GET", "PUT", "POST"}
                         : std::vector<std::string>{"GET"},
          .unsafe_wildcard = unsafe_wildcard || has_kind(&RuleKind::keeps_credential),
          .as = as && as->anyone ? as : std::nullopt,
          .redirects_to = redirects_to,
          .upload = upload,
          .budget_key = budget_key,
          .addresses = addresses,
          .conditions = has_kind(&RuleKind::take_over) ? conditions : Conditions(),
          .parent = this,
          .asks = asks};
}

Rule Rule::for_holding() const {
  Rule wide{.effect = Effect::deny, .location = location, .conditions = conditions, .parent = this};
  for (const HostPattern& host : hosts) wide.add_host(host.text());
  if (governs()) return wide;
  wide.methods = methods;
  for (const Glob& path : paths) wide.paths.emplace_back(lower(without_trailing_slashes(path.text())), '/');
  return wide;
}

bool Rule::matches_method(std::string_view method) const {
  if (methods.empty()) return effect == Effect::deny || method != "TRACE";
  return is_one_of(method, methods) || (method == "HEAD" && is_one_of("GET", methods));
}

bool Rule::matches_query(std::string_view text) const {
  if (!query) return true;
  const auto permitted = [this](const Parameter& parameter) {
    const auto entry = query->find(form_decode(parameter.name));
    return entry != query->end() && entry->second.matches(form_decode(parameter.value));
  };
  return std::ranges::all_of(split_query(text, "&"), permitted) &&
         std::ranges::all_of(split_query(text, "&;"), permitted);
}

bool Rule::may_share_path(const std::vector<Glob>& others) const {
  return paths.empty() || others.empty() || std::ranges::any_of(paths, [&](const Glob& own) {
           return std::ranges::any_of(
               others, [&](const Glob& other) { return own.folded().may_overlap(other.folded()); });
         });
}

void add_secure_hosts(std::string_view list, std::vector<HostPattern>& hosts) {
  for (const std::string_view host : split_words(list, " "))
    hosts.push_back(HostPattern::parse(fmt::format("{}{}", contains(host, "://") ? "" : "https://", host),
                                       Ports::standard));
}

}  // namespace outgate
