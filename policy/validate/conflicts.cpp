#include "policy/validate/conflicts.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "base/http.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "policy/validate/neighbours.hpp"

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

HostName host_of(const HostPattern& exact) {
  return exact.range() ? HostName(exact.range()->first()) : HostName::parse(exact.fixed_part()).value();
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
  if (wide.packages || wide.operation || narrow.packages || narrow.operation) return false;
  return !wide.query && !narrow.upload && narrow.redirects_to.empty() && narrow.issues.empty() &&
         (wide.websocket || !narrow.websocket) && narrow.addresses.empty() &&
         (wide.paths.empty() || !narrow.encoded_slash) && (wide.unsafe_wildcard || !narrow.unsafe_wildcard) &&
         (wide.as == narrow.as || (wide.as && wide.as->anyone));
}

const CredentialSpec& require_credential(const Policy& policy, const Rule& rule, std::string_view key,
                                         const std::string& name) {
  const CredentialSpec* credential = policy.credential(name);
  if (credential == nullptr) {
    std::vector<std::string_view> known = {"anonymous", "anyone"};
    for (const CredentialSpec& spec : policy.credentials) known.emplace_back(spec.name);
    fail("{}: `{}` names `{}`, which is not under `credentials`; {}", rule.location, key, name,
         suggest_among(name, known));
  }
  // A token that a reply issues can carry a credential's identity to other hosts.
  const auto issues_here = [&](const Rule& other) {
    return std::ranges::any_of(other.issues,
                               [&](const Issue& issue) { return hosts_overlap(issue.hosts, rule.hosts); });
  };
  if (!hosts_overlap(credential->hosts, rule.hosts) &&
      (key != "as" || std::ranges::none_of(policy.allow.rules(), issues_here))) {
    fail("{}: `{}` names `{}`, which is not bound to this rule's host; add the host to its `hosts` ({})",
         rule.location, key, name, credential->location);
  }
  return *credential;
}

void check_account(const Policy& policy, const Rule& rule, const AccountPattern& pattern) {
  const VerifierSpec* verifier = policy.verifier(pattern.verifier);
  if (verifier == nullptr && find_provider(pattern.verifier) != nullptr) {
    fail("{}: {} has no way to say whose a token is; name a credential instead", rule.location,
         pattern.verifier);
  }
  if (verifier == nullptr) {
    std::vector<std::string_view> known;
    for (const VerifierSpec& spec : policy.verifiers) known.emplace_back(spec.name);
    for (const Provider& provider : providers()) {
      if (!provider.whoami.account.empty()) known.push_back(provider.name);
    }
    fail("{}: `{}` is neither under `verifiers` nor a provider; {}", rule.location, pattern.verifier,
         suggest_among(pattern.verifier, known));
  }
  if (verifier->provider != nullptr && !pattern.account.is_literal() && !rule.unsafe_wildcard) {
    fail(
        "{}: anyone can own an account that matches `{}:{}`; name the accounts, or add `unsafe_wildcard: "
        "true`",
        rule.location, pattern.verifier, pattern.account.text());
  }
}

void check_principals(const Policy& policy, const Rule& rule) {
  if (!rule.credential.empty() && require_credential(policy, rule, "credential", rule.credential).signs()) {
    fail("{}: Outgate cannot add `{}`, since it signs only what the client has signed; use `as`",
         rule.location, rule.credential);
  }
  if (!rule.as) return;
  for (const std::string& name : rule.as->credentials) require_credential(policy, rule, "as", name);
  for (const AccountPattern& pattern : rule.as->accounts) check_account(policy, rule, pattern);
}

void check_usable(const Policy& policy, const CredentialSpec& spec) {
  if (spec.hosts.empty()) fail("{}: `{}` has no `hosts`; name its registry", spec.location, spec.name);
  const auto adds_it = [&](const Rule& rule) {
    return rule.credential == spec.name ||
           (rule.implies_credential() &&
            (hosts_overlap(spec.hosts, rule.hosts) || hosts_overlap(spec.hosts, rule.redirects_to)));
  };
  if (spec.env.empty() && spec.placeholder.empty() && spec.provider == nullptr &&
      std::ranges::none_of(policy.allow.rules(), adds_it)) {
    fail("{}: the sandbox cannot learn the placeholder of `{}`; add `env: NAME`", spec.location, spec.name);
  }
}

// A tunnel would carry, unseen, whatever these were written to control.
void check_tunnel(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  for (const Rule& other : neighbours.of(rule, policy.allow)) {
    if (other.tunnel != rule.tunnel && any_pair(rule.hosts, other.hosts, see_same_hosts)) {
      fail(
          "{}: this tunnel overlaps {}, and would void what that rule checks; keep one of them for that host "
          "and port",
          rule.location, other.location);
    }
  }
  for (const Rule& deny : neighbours.of(rule, policy.deny)) {
    const bool needs_inspection =
        !deny.is_whole_host() ||
        std::ranges::any_of(deny.hosts, [](const HostPattern& host) { return host.scheme().has_value(); });
    if (needs_inspection && hosts_overlap(rule.hosts, deny.hosts)) {
      fail(
          "{}: in this tunnel the deny rule {} cannot be enforced; give that rule a port of its own, or "
          "remove the tunnel",
          rule.location, deny.location);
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
          rule.location, credential.name, credential.location);
    }
  }
}

void check_governed(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  if (rule.hosts.empty()) fail("{}: name this rule's `registry`; none is built in", rule.location);
  for (const Rule& other : neighbours.of(rule, policy.allow)) {
    if (other.governs() || !other.paths.empty() || other.tunnel != Tunnel::none ||
        !any_pair(rule.hosts, other.hosts, see_same_hosts))
      continue;
    fail(
        "{}: this rule allows every path of a host that {} governs, and would void it; give it `paths`, or "
        "remove one of them",
        other.location, rule.location);
  }
}

void check_not_voided(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  for (const Rule& other : neighbours.of(rule, policy.allow)) {
    if (other.operation || other.packages || !other.matches_method("POST") || other.as != rule.as ||
        !allow_rules_overlap(rule, other))
      continue;
    fail(
        "{}: this rule allows any POST where {} judges the operation, and would void it; keep their `paths` "
        "apart",
        other.location, rule.location);
  }
}

void check_credentials_differ(const CredentialSpec& a, const CredentialSpec& b) {
  if (!a.env.empty() && a.env == b.env) {
    fail("{}: `{}` and `{}` both use the variable {}; give each its own `env`", b.location, a.name, b.name,
         a.env);
  }
  if (a.provider != nullptr && a.provider == b.provider && a.env.empty() && b.env.empty()) {
    fail("{}: `{}` and `{}` both use the variables of {}; give one its own `env`", b.location, a.name, b.name,
         a.provider->name);
  }
  if (!a.placeholder.empty() && a.placeholder == b.placeholder) {
    fail("{}: `{}` and `{}` have the same `placeholder`; give each its own", b.location, a.name, b.name);
  }
}

// Whether `other` would, by itself, allow a request that `guard` judges.
bool reaches_endpoint(const Rule& other, const Rule& guard) {
  if (other.packages || other.governs() || (other.operation && guard.is(other.operation->kind)) ||
      other.tunnel != Tunnel::none ||
      !(hosts_overlap(other.hosts, guard.hosts) ||
        (guard.packages && hosts_overlap(other.hosts, guard.redirects_to))))
    return false;
  std::vector<Glob> endpoints = guard.is(Operation::Kind::git) ? std::vector<Glob>() : guard.paths;
  if (guard.is(Operation::Kind::git)) {
    for (const Glob& path : guard.paths) {
      for (const char* rest : {"git-receive-pack", "git-upload-pack", "info/lfs/objects/batch"})
        endpoints.emplace_back(path.text().substr(0, path.text().size() - 2) + rest, '/');
    }
  }
  const bool takes_method = guard.packages ? other.matches_method("GET")
                                           : other.matches_method("POST") || other.websocket ||
                                                 (guard.is(Operation::Kind::graphql) && !endpoints.empty());
  const auto overlap = [](const Glob& a, const Glob& b) {
    return Glob(lower(a.text()), '/').may_overlap(Glob(lower(b.text()), '/'));
  };
  return takes_method &&
         (other.paths.empty() || endpoints.empty() || any_pair(other.paths, endpoints, overlap));
}

// A rule that names a host exactly is no neighbour of a wildcard, so those are compared with every rule.
void find_guarded_rules(const Policy& policy, Neighbours& neighbours, std::vector<std::string>& lines) {
  for (const Rule& guard : policy.allow.rules()) {
    if (!guard.operation && !guard.packages) continue;
    const bool is_exact =
        std::ranges::all_of(guard.hosts, &HostPattern::is_exact) && guard.redirects_to.empty();
    for (const Rule& other :
         is_exact ? neighbours.of(guard, policy.allow) : neighbours.all(guard, policy.allow)) {
      if (reaches_endpoint(other, guard))
        lines.push_back(
            fmt::format("{}: this rule cannot open what {} refuses; to allow more there, widen that rule",
                        other.location, guard.location));
    }
  }
}

// Empty if it has a point.
std::string why_pointless(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  for (const Rule& deny : neighbours.of(rule, policy.deny)) {
    if (covers(deny, rule)) return fmt::format("allows nothing, since {} denies all of it", deny.location);
  }
  const auto is_bound = [&](const CredentialSpec& spec) { return hosts_overlap(spec.hosts, rule.hosts); };
  if (rule.service() != nullptr && !rule.as && std::ranges::none_of(policy.credentials, is_bound))
    return "allows nothing, since no credential is bound to its hosts";
  for (const Rule& other : neighbours.of(rule, policy.allow)) {
    // Of two equal rules, the later one is the pointless one.
    if (covers(other, rule) && (&other < &rule || !covers(rule, other)))
      return fmt::format("narrows nothing, since {} allows all of it", other.location);
  }
  return "";
}

}  // namespace

void reject_conflicts(const Policy& policy) {
  Neighbours neighbours;
  for (size_t i = 0; i < policy.credentials.size(); ++i) {
    check_usable(policy, policy.credentials[i]);
    for (size_t j = 0; j < i; ++j) check_credentials_differ(policy.credentials[j], policy.credentials[i]);
  }
  for (const Rule& rule : policy.allow.rules()) {
    if (rule.governs()) check_governed(policy, rule, neighbours);
    if (rule.operation && !rule.governs()) check_not_voided(policy, rule, neighbours);
    check_principals(policy, rule);
    if (rule.tunnel != Tunnel::none) check_tunnel(policy, rule, neighbours);
    if (!rule.to && rule.credential.empty()) continue;
    for (const Rule& other : neighbours.of(rule, policy.allow)) {
      if ((rule.to != other.to || rule.credential != other.credential) && allow_rules_overlap(rule, other)) {
        fail("{0}: this rule overlaps {1} but differs in `{2}`; give both the same `{2}`, or keep them apart",
             rule.location, other.location, rule.to != other.to ? "to" : "credential");
      }
    }
  }
}

std::vector<std::string> find_pointless_parts(const Policy& policy) {
  std::vector<std::string> lines;
  const std::vector<Rule>& allow = policy.allow.rules();
  try {
    Neighbours neighbours;
    for (const Rule& rule : allow) {
      if (const std::string why = why_pointless(policy, rule, neighbours); !why.empty())
        lines.push_back(fmt::format("{}: this rule {}", rule.location, why));
    }
    find_guarded_rules(policy, neighbours, lines);
  } catch (const Error& error) {
    lines.emplace_back(error.what());
  }
  for (const CredentialSpec& credential : policy.credentials) {
    if (std::ranges::none_of(allow, [&](const Rule& rule) {
          return hosts_overlap(credential.hosts, rule.hosts) ||
                 hosts_overlap(credential.hosts, rule.redirects_to);
        })) {
      lines.push_back(fmt::format("{}: no rule allows a host of `{}`; a credential allows nothing by itself",
                                  credential.location, credential.name));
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
          rule.location,
          rule.tunnel == Tunnel::tls ? "the host and TLS server name are checked"
                                     : "the host and port are checked"));
    }
    if (rule.tunnel != Tunnel::none && rule.hosts.front().is_exact()) {
      for (const RuleSet::Entry& other : policy.allow.wildcards_for(host_of(rule.hosts.front()))) {
        if (other.rule->operation)
          lines.push_back(fmt::format("{}: what passes through this tunnel is not judged by {}",
                                      rule.location, other.rule->location));
      }
    }
    if (rule.is(Operation::Kind::git)) {
      for (const RuleSet::Entry& other : policy.allow.for_host(host_of(rule.hosts.front()))) {
        if (other.rule->tunnel == Tunnel::tcp)
          lines.push_back(fmt::format("{}: a push by ssh through this tunnel is not judged by {}",
                                      other.rule->location, rule.location));
      }
    }
    if (rule.operation && rule.paths.empty())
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
