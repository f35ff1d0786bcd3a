#include "policy/rule.hpp"

#include <algorithm>
#include <array>

#include "base/address_class.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/http.hpp"
#include "base/text.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {
namespace {

constexpr auto kNamedKinds = std::to_array<std::string_view>({"packages", "service", "git"});

std::string_view without_trailing_slashes(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

bool names_local_host(const HostPattern& host) {
  if (host.range()) return is_loopback(host.range()->first());
  const std::optional<HostName> fixed = HostName::parse(host.fixed_part());
  return fixed && fixed->is_local();
}

// Where the path starts in `[SCHEME://]HOST[:PORT][/PATH]`. The slash of a CIDR is part of the host.
size_t path_start(std::string_view text) {
  const Halves scheme = cut(text, "://");
  const size_t host = scheme.found && !contains(scheme.before, "/") ? scheme.before.size() + 3 : 0;
  const size_t slash = text.find('/', host);
  if (slash == std::string_view::npos) return text.size();
  const size_t prefix_end = std::min(text.find_first_of(":/]", slash + 1), text.size());
  if (!Cidr::parse(trim(text.substr(host, prefix_end - host), "["))) return slash;
  return std::min(text.find('/', prefix_end), text.size());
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
          .methods = is(Operation::Kind::git) ? std::vector<std::string>{"GET", "PUT", "POST"}
                                              : std::vector<std::string>{"GET"},
          .unsafe_wildcard = unsafe_wildcard,
          .as = as && as->anyone ? as : std::nullopt,
          .redirects_to = redirects_to,
          .upload = upload,
          .budget_key = budget_key,
          .addresses = addresses,
          .packages = packages,
          .parent = this};
}

bool Rule::matches_method(std::string_view method) const {
  if (methods.empty()) return effect == Effect::deny || method != "TRACE";
  return is_one_of(method, methods) || (method == "HEAD" && is_one_of("GET", methods));
}

bool Rule::matches_path(std::string_view reading) const {
  if (effect == Effect::allow) return any_matches(paths, reading);
  const std::string bare = lower(without_trailing_slashes(reading));
  return any_matches(paths, bare) || any_matches(paths, bare + '/');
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

Rule parse_short_rule(std::string_view text, Effect effect, std::string location) {
  Rule rule{.effect = effect, .location = std::move(location)};
  text = trim(text);
  if (text.empty()) fail("the rule is empty; write one such as `GET docs.example.com/guide/**`");
  if (const size_t space = text.find_last_of(" \t"); space != std::string_view::npos) {
    if (is_one_of(cut(text, ":").before, kNamedKinds))
      fail("`{}` has a space; write `{}`", text, replace_all(text, " ", ""));
    if (text.find_first_of("./:") < space)
      fail("`{}` is not `[METHODS ]HOST[/PATH]`; give one host in a rule", text);
    for (const std::string_view method : split_words(text.substr(0, space), ", \t")) rule.add_method(method);
    text.remove_prefix(space + 1);
  } else if (is_one_of(text, known_methods())) {
    fail("`{0}` is a method with no host; quote the whole rule: '{0} docs.example.com'", text);
  }
  // `git:8080` is a host and a port.
  const Halves kind = cut(text, ":");
  if (is_one_of(kind.before, kNamedKinds) && kind.found && !parse_port(cut(kind.after, "/").before)) {
    if (effect == Effect::deny || !rule.methods.empty())
      fail("`{}:` stands alone in an allow rule, with no method; to deny, name the host", kind.before);
    if (kind.before == "service") rule.set_service(kind.after, false);
    if (kind.before == "git") rule.set_git(kind.after);
    if (kind.before == "packages") {
      rule.set_packages(require_ecosystem(kind.after));
      rule.add_public_registries();
    }
    rule.check_hosts();
    return rule;
  }
  const size_t path = path_start(text);
  rule.add_host(text.substr(0, path));
  if (path < text.size()) rule.add_path(text.substr(path));
  rule.check_hosts();
  return rule;
}

}  // namespace outgate
