// What is odd in a policy that still loads.
#include "base/error.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/packages/ecosystem.hpp"
#include "policy/validate/neighbours.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

template <typename T, typename Test>
bool each_covered(const std::vector<T>& narrow, const std::vector<T>& wide, Test covers) {
  return std::ranges::all_of(narrow, [&](const T& inner) {
    return std::ranges::any_of(wide, [&](const T& outer) { return covers(outer, inner); });
  });
}

HostName host_of(const HostPattern& exact) {
  return exact.range() ? HostName(exact.range()->first()) : HostName::parse(exact.fixed_part()).value();
}

// Whether `wide` matches every request that the allow rule `narrow` matches.
bool covers(const Rule& wide, const Rule& narrow) {
  const auto host_covers = [&](const HostPattern& outer, const HostPattern& inner) {
    return (wide.effect == Effect::deny || outer.is_exact() == inner.is_exact()) && outer.covers(inner);
  };
  const auto method_covered = [&](std::string_view method) {
    return wide.matches_method(method) || !narrow.matches_method(method);
  };
  if (!each_covered(narrow.hosts, wide.hosts, host_covers)) return false;
  if (!std::ranges::all_of(known_methods(), method_covered)) return false;
  if (!wide.paths.empty() &&
      (narrow.paths.empty() || !each_covered(narrow.paths, wide.paths, std::mem_fn(&Glob::covers)))) {
    return false;
  }
  if (wide.effect == Effect::deny) return wide.conditions.empty();
  if (!wide.conditions.empty() || !narrow.conditions.empty()) return false;
  return !wide.query && !narrow.upload && narrow.redirects_to.empty() && narrow.issues.empty() &&
         (wide.websocket || !narrow.websocket) && narrow.addresses.empty() &&
         (wide.paths.empty() || !narrow.encoded_slash) && (wide.unsafe_wildcard || !narrow.unsafe_wildcard) &&
         (wide.as == narrow.as || (wide.as && wide.as->anyone));
}

// A rule that names a host exactly is no neighbour of a wildcard, so those are compared with every rule.
void find_guarded_rules(const Policy& policy, Neighbours& neighbours, std::vector<std::string>& lines) {
  for (const Rule& guard : policy.allow.rules()) {
    if (guard.conditions.empty()) continue;
    const bool is_exact =
        std::ranges::all_of(guard.hosts, &HostPattern::is_exact) && guard.redirects_to.empty();
    for (const Rule& other :
         is_exact ? neighbours.of(guard, policy.allow) : neighbours.all(guard, policy.allow)) {
      const auto may_claim = [&](const auto& condition) { return condition->may_claim(guard, other); };
      const bool shares_host =
          hosts_overlap(other.hosts, guard.hosts) ||
          (guard.has_kind(&RuleKind::take_over) && hosts_overlap(other.hosts, guard.redirects_to));
      if (shares_host && !other.governs() && !other.has_kinds_of(guard) && other.tunnel == Tunnel::none &&
          std::ranges::any_of(guard.conditions, may_claim))
        lines.push_back(
            fmt::format("{}: this rule cannot open what {} refuses; to allow more there, widen that rule",
                        other.location, guard.location));
    }
  }
}

// Empty unless it looks like a slip for another kind of rule.
std::string why_mistaken(const Rule& rule) {
  if (rule.tunnel != Tunnel::none || !rule.conditions.empty()) return "";
  // ssh, SMTP, MySQL, PostgreSQL, AMQP, Redis, git and MongoDB.
  constexpr auto kNotHttp = std::to_array<uint16_t>({22, 25, 465, 587, 3306, 5432, 5672, 6379, 9418, 27017});
  for (const HostPattern& host : rule.hosts) {
    const std::string& name = host.text();
    const bool is_service =
        !contains(name, ".") && std::ranges::count(built_in_services(), name, &Service::name) > 0;
    const std::string_view kind = is_service                                                     ? "service"
                                  : std::ranges::count(ecosystems(), name, &Ecosystem::name) > 0 ? "packages"
                                                                                                 : "";
    if (!kind.empty() && !rule.to)
      return fmt::format("allows a host named `{0}`; did you mean `{1}:{0}`?", name, kind);
    if (host.scheme() || !is_one_of(host.port().value_or(0), kNotHttp)) continue;
    return fmt::format(
        "carries only HTTP, which port {} seldom speaks; {}write {{host: \"{}\", tunnel: tcp}}", *host.port(),
        host.port() == 22 ? "for git, allow git:HOST/OWNER/REPO, or else " : "", name);
  }
  return "";
}

// Empty if it has a point.
std::string why_pointless(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  if (std::string why = why_mistaken(rule); !why.empty()) return why;
  for (const Rule& deny : neighbours.around(rule, policy.deny)) {
    if (covers(deny, rule)) return fmt::format("allows nothing, since {} denies all of it", deny.location);
  }
  const auto is_bound = [&](const CredentialSpec& spec) { return hosts_overlap(spec.hosts, rule.hosts); };
  if (rule.has_kind(&RuleKind::needs_credential) && !rule.as &&
      std::ranges::none_of(policy.credentials, is_bound))
    return "allows nothing, since no credential is bound to its hosts";
  for (const Rule& other : neighbours.around(rule, policy.allow)) {
    // Of two equal rules, the later one is the pointless one.
    if (covers(other, rule) && (&other < &rule || !covers(rule, other)))
      return fmt::format("narrows nothing, since {} allows all of it", other.location);
  }
  return "";
}

}  // namespace

std::vector<std::string> find_pointless_parts(const Policy& policy) {
  std::vector<std::string> lines;
  const std::vector<Rule>& allow = policy.allow.rules();
  try {
    Neighbours neighbours;
    for (const Rule& rule : allow) {
      if (const std::string why = rule.is_part ? "" : why_pointless(policy, rule, neighbours); !why.empty())
        lines.push_back(fmt::format("{}: this rule {}", rule.location, why));
    }
    find_guarded_rules(policy, neighbours, lines);
  } catch (const Error& error) {
    lines.emplace_back(error.what());
  }
  for (const CredentialSpec& credential : policy.credentials) {
    if (policy.observing.rules().empty() && !policy.asked_unlisted &&
        std::ranges::none_of(policy.opening_rules(), [&](const Rule& rule) {
          return hosts_overlap(credential.hosts, rule.hosts) ||
                 hosts_overlap(credential.hosts, rule.redirects_to);
        })) {
      lines.push_back(fmt::format("{}: no rule allows a host of `{}`; a credential allows nothing by itself",
                                  credential.location, credential.name));
    }
  }
  if (!policy.asks() && (policy.approvals.decider || !policy.approvals.notify.empty()))
    lines.emplace_back("`approvals` has no effect without `ask` or `unlisted: ask`");
  // A profile has rules for each way of logging in, and its user cannot edit it.
  if (!policy.credentials.empty())
    std::erase_if(lines, [](const std::string& line) { return line.starts_with(kProfilePrefix); });
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

std::vector<std::string> find_weakened_rules(const Policy& policy) {
  std::vector<std::string> lines;
  lines.reserve(policy.forwards.size());
  for (const Forward& forward : policy.forwards) {
    lines.push_back(
        fmt::format("{}: the sandbox can do whatever the host's server on port {} lets it, uninspected",
                    forward.rule.location, forward.rule.to->port));
  }
  for (const Rule& rule : policy.opening_rules()) {
    if (rule.tunnel != Tunnel::none) {
      lines.push_back(fmt::format(
          "{}: a tunnel is not inspected: {}, but not the certificate, the requests or whose account acts",
          rule.location,
          rule.tunnel == Tunnel::tls ? "the host and TLS server name are checked"
                                     : "the host and port are checked"));
    }
    if (rule.tunnel != Tunnel::none && rule.hosts.front().is_exact()) {
      for (const RuleSet::Entry& other : policy.allow.wildcards_for(host_of(rule.hosts.front()))) {
        if (!other.rule->conditions.empty())
          lines.push_back(fmt::format("{}: what passes through this tunnel is not judged by {}",
                                      rule.location, other.rule->location));
      }
    }
    if (rule.has_kind([](const RuleKind& kind) { return kind.key == "git"; })) {
      for (const RuleSet::Entry& other : policy.allow.for_host(host_of(rule.hosts.front()))) {
        if (other.rule->tunnel == Tunnel::tcp)
          lines.push_back(fmt::format("{}: a push by ssh through this tunnel is not judged by {}",
                                      other.rule->location, rule.location));
      }
    }
    if (!rule.conditions.empty() && !rule.governs() && rule.paths.empty())
      lines.push_back(
          rule.location +
          ": without `paths`, a request that looks like the protocol may go to any path of the host");
    if (std::ranges::any_of(rule.hosts, [](const HostPattern& host) { return host.range().has_value(); })) {
      lines.push_back(rule.location +
                      ": a rule by address checks no name: whatever answers at that address is allowed");
    }
  }
  for (const RuleSet* set : {&policy.allow, &policy.deny}) {
    for (const Rule& rule : set->rules()) {
      if (!std::ranges::all_of(rule.paths, is_utf8, &Glob::text))
        lines.push_back(rule.location +
                        ": a path here is not UTF-8, as clients write accents; save the file as that");
    }
  }
  return lines;
}

}  // namespace outgate
