#include "policy/conflicts.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/http.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

template <typename T, typename Test>
bool any_pair(const std::vector<T>& first, const std::vector<T>& second, Test test) {
  return std::ranges::any_of(
      first, [&](const T& a) { return std::ranges::any_of(second, [&](const T& b) { return test(a, b); }); });
}

template <typename T, typename Test>
bool each_covered(const std::vector<T>& narrow, const std::vector<T>& wide, Test covers) {
  return std::ranges::all_of(narrow, [&](const T& inner) {
    return std::ranges::any_of(wide, [&](const T& outer) { return covers(outer, inner); });
  });
}

bool hosts_overlap(const std::vector<HostPattern>& a, const std::vector<HostPattern>& b) {
  return any_pair(a, b, std::mem_fn(&HostPattern::may_overlap));
}

// A wildcard allow rule never sees a host that another names exactly, so the two do not overlap.
bool see_same_hosts(const HostPattern& a, const HostPattern& b) {
  return a.is_exact() == b.is_exact() && a.may_overlap(b);
}

bool allow_rules_overlap(const Rule& a, const Rule& b) {
  const auto both_take = [&](std::string_view method) {
    return a.matches_method(method) && b.matches_method(method);
  };
  return any_pair(a.hosts, b.hosts, see_same_hosts) && std::ranges::any_of(known_methods(), both_take) &&
         (a.paths.empty() || b.paths.empty() || any_pair(a.paths, b.paths, std::mem_fn(&Glob::may_overlap)));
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
  if (wide.effect == Effect::deny) return true;
  return !wide.query && (wide.websocket || !narrow.websocket) && narrow.addresses.empty() &&
         (wide.paths.empty() || !narrow.encoded_slash) && (wide.unsafe_wildcard || !narrow.unsafe_wildcard) &&
         (wide.as == narrow.as || (wide.as && wide.as->anyone));
}

void check_actors(const Policy& policy, const Rule& rule) {
  if (!rule.as) return;
  for (const std::string& name : rule.as->credentials) {
    const CredentialSpec* credential = policy.credential(name);
    if (credential == nullptr) {
      std::vector<std::string_view> known = {"anonymous", "anyone"};
      for (const CredentialSpec& spec : policy.credentials) known.emplace_back(spec.name);
      const std::optional<std::string_view> close = closest_word(name, known);
      fail("{}: `as` names `{}`, which is not under `credentials`; {}", rule.place, name,
           close ? fmt::format("did you mean `{}`?", *close) : "define it, or write `anonymous` or `anyone`");
    }
    if (!hosts_overlap(credential->hosts, rule.hosts)) {
      fail("{}: `as` names `{}`, which is not bound to this rule's host; add the host to its `hosts` ({})",
           rule.place, name, credential->place);
    }
  }
}

// A tunnel would carry, unseen, whatever these were written to control.
void check_tunnel(const Policy& policy, const Rule& rule) {
  for (const Rule& other : policy.allow.rules()) {
    if (other.tunnel != rule.tunnel && any_pair(rule.hosts, other.hosts, see_same_hosts)) {
      fail(
          "{}: this tunnel overlaps {}, and would void what that rule checks; keep one of them for that host "
          "and port",
          rule.place, other.place);
    }
  }
  for (const Rule& deny : policy.deny.rules()) {
    const bool needs_inspection =
        !deny.is_whole_host() ||
        std::ranges::any_of(deny.hosts, [](const HostPattern& host) { return host.scheme().has_value(); });
    if (needs_inspection && hosts_overlap(rule.hosts, deny.hosts)) {
      fail(
          "{}: in this tunnel the deny rule {} cannot be enforced; give that rule a port of its own, or "
          "remove the tunnel",
          rule.place, deny.place);
    }
  }
  // A credential with no port is meant for HTTPS, and does not stand in the way of ssh to the same host.
  const auto clashes = [](const HostPattern& tunnel, const HostPattern& bound) {
    return tunnel.may_overlap(bound) && tunnel.port() == bound.port().value_or(default_port(Scheme::https));
  };
  for (const CredentialSpec& credential : policy.credentials) {
    if (any_pair(rule.hosts, credential.hosts, clashes)) {
      fail(
          "{}: in this tunnel the credential `{}` ({}) can be neither swapped nor checked; remove one of "
          "them",
          rule.place, credential.name, credential.place);
    }
  }
}

void check_credentials_differ(const CredentialSpec& a, const CredentialSpec& b) {
  if (!a.env.empty() && a.env == b.env) {
    fail("{}: `{}` and `{}` both use the variable {}; give each its own `env`", b.place, a.name, b.name,
         a.env);
  }
  if (!a.placeholder.empty() && a.placeholder == b.placeholder) {
    fail("{}: `{}` and `{}` have the same `placeholder`; give each its own", b.place, a.name, b.name);
  }
}

}  // namespace

void reject_conflicts(const Policy& policy) {
  for (size_t i = 0; i < policy.credentials.size(); ++i) {
    for (size_t j = 0; j < i; ++j) check_credentials_differ(policy.credentials[j], policy.credentials[i]);
  }
  for (const Rule& rule : policy.allow.rules()) {
    check_actors(policy, rule);
    if (rule.tunnel != Tunnel::none) check_tunnel(policy, rule);
    if (!rule.to) continue;
    for (const Rule& other : policy.allow.rules()) {
      if (rule.to != other.to && allow_rules_overlap(rule, other)) {
        fail("{}: this rule overlaps {} but differs in `to`; give both the same `to`, or keep them apart",
             rule.place, other.place);
      }
    }
  }
}

std::vector<std::string> find_pointless_parts(const Policy& policy) {
  std::vector<std::string> lines;
  const std::vector<Rule>& allow = policy.allow.rules();
  for (const Rule& rule : allow) {
    const auto denies =
        std::ranges::find_if(policy.deny.rules(), [&](const Rule& deny) { return covers(deny, rule); });
    // Of two equal rules, the later one is the pointless one.
    const auto wider = std::ranges::find_if(allow, [&](const Rule& other) {
      return &other != &rule && covers(other, rule) && (&other < &rule || !covers(rule, other));
    });
    if (denies != policy.deny.rules().end()) {
      lines.push_back(
          fmt::format("{}: this rule allows nothing, since {} denies all of it", rule.place, denies->place));
    } else if (wider != allow.end()) {
      lines.push_back(
          fmt::format("{}: this rule narrows nothing, since {} allows all of it", rule.place, wider->place));
    }
  }
  for (const CredentialSpec& credential : policy.credentials) {
    if (std::ranges::none_of(allow,
                             [&](const Rule& rule) { return hosts_overlap(credential.hosts, rule.hosts); })) {
      lines.push_back(fmt::format("{}: no rule allows a host of `{}`; a credential allows nothing by itself",
                                  credential.place, credential.name));
    }
  }
  return lines;
}

std::vector<std::string> find_weakened_rules(const Policy& policy) {
  std::vector<std::string> lines;
  for (const Rule& rule : policy.allow.rules()) {
    if (rule.tunnel != Tunnel::none) {
      lines.push_back(fmt::format(
          "{}: a tunnel is not inspected: {}, but not the certificate, the requests or whose account acts",
          rule.place,
          rule.tunnel == Tunnel::tls ? "the host and TLS server name are checked"
                                     : "the host and port are checked"));
    }
    if (std::ranges::any_of(rule.hosts, [](const HostPattern& host) { return host.range().has_value(); })) {
      lines.push_back(rule.place +
                      ": a rule by address checks no name: whatever answers at that address is allowed");
    }
  }
  return lines;
}

}  // namespace outgate
