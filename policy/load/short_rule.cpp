#include "base/text.hpp"
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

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

const RuleKind* short_kind(std::string_view text) {
  const auto kind = std::ranges::find(rule_kinds(), cut(text, ":").before, &RuleKind::key);
  return kind != rule_kinds().end() && (*kind)->read_short != nullptr ? *kind : nullptr;
}

}  // namespace

Rule parse_short_rule(std::string_view text, Effect effect, std::string location, const Definitions& known) {
  Rule rule{.effect = effect,
            .location = std::move(location),
            .known = &known,
            .digest = std::hash<std::string_view>()(text)};
  text = trim(text);
  if (text.empty()) fail("the rule is empty; write one such as `GET docs.example.com/guide/**`");
  if (const size_t space = text.find_last_of(" \t"); space != std::string_view::npos) {
    if (const RuleKind* kind = short_kind(text)) {
      const std::string_view value = trim(cut(text, ":").after),
                             first = value.substr(0, find_any(value, " \t"));
      if (first == value) fail("`{}` has a space; write `{}:{}`", text, kind->key, value);
      fail("`{0}` has more than `{1}:{2}`; other keys go in a policy file, as in {{{1}: {2}{3}}}", text,
           kind->key, first, kind->key.starts_with("git") ? ", push: [refs/heads/*]" : ", KEY: VALUE");
    }
    if (text.find_first_of("./:") < space)
      fail("`{}` is not `[METHODS ]HOST[/PATH]`; give one host in a rule", text);
    for (const std::string_view method : split_words(text.substr(0, space), ", \t")) rule.add_method(method);
    text.remove_prefix(space + 1);
  } else if (is_one_of(text, known_methods())) {
    fail("`{0}` is a method with no host; quote the whole rule: '{0} docs.example.com'", text);
  }
  // `git:8080` is a host and a port.
  const Halves halves = cut(text, ":");
  if (const RuleKind* kind = short_kind(text);
      kind != nullptr && halves.found && !parse_port(cut(halves.after, "/").before)) {
    if (effect == Effect::deny && kind->keeps_credential)
      fail(
          "`{}:` cannot be denied, and a path would miss other ways to it; allow only the others, or hold it "
          "under `ask`",
          kind->key);
    if (effect == Effect::deny || !rule.methods.empty())
      fail("`{}:` stands alone in an allow rule, with no method; to deny, name the host", kind->key);
    kind->read_short(halves.after, rule);
  } else {
    const size_t path = path_start(text);
    rule.add_host(text.substr(0, path));
    if (path < text.size()) rule.add_path(text.substr(path));
  }
  rule.check_hosts();
  return rule;
}

}  // namespace outgate
