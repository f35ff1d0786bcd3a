// What makes a policy fail to load.
#include "base/error.hpp"
#include "policy/validate/neighbours.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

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
  if (verifier == nullptr && policy.known->find_provider(pattern.verifier) != nullptr) {
    fail("{}: {} has no way to say whose a token is; name a credential instead", rule.location,
         pattern.verifier);
  }
  if (verifier == nullptr) {
    std::vector<std::string_view> known;
    known.reserve(policy.verifiers.size() + built_in_providers().size());
    for (const VerifierSpec& spec : policy.verifiers) known.emplace_back(spec.name);
    for (const Provider& provider : built_in_providers()) {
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
  if (rule.is_part) return;
  if (!rule.credential.empty() && require_credential(policy, rule, "credential", rule.credential).signs() &&
      !rule.has_kind(&RuleKind::signs)) {
    fail("{}: Outgate cannot add `{}`, since it signs only what the client has signed; use `as`",
         rule.location, rule.credential);
  }
  if (!rule.as) return;
  for (const std::string& name : rule.as->credentials) require_credential(policy, rule, "as", name);
  for (const AccountPattern& pattern : rule.as->accounts) check_account(policy, rule, pattern);
}

void check_usable(const Policy& policy, const CredentialSpec& spec) {
  if (spec.hosts.empty()) {
    const std::string_view service = spec.provider != nullptr ? std::string_view(spec.provider->service) : "";
    fail("{}: `{}` has no `hosts`; name them{}", spec.location, spec.name,
         service.empty() ? "" : fmt::format(", or add a rule with `service: {}`", service));
  }
  for (const HostPattern& host : spec.hosts) {
    if (host.scheme() != Scheme::http) continue;
    const HostName name =
        host.range() ? HostName(host.range()->first()) : HostName::parse(host.fixed_part()).value();
    const Destination plain{Scheme::http, name, host.port().value_or(default_port(Scheme::http))};
    if (policy.may_send(spec, plain) || (policy.asked && policy.asked->may_send(spec, plain))) continue;
    fail(
        "{}: a secret is sent only over verified TLS, or to this machine; remove `http://` from `{}`, or "
        "give "
        "every rule for that host a loopback `to`, such as 127.0.0.1:4000",
        spec.location, host.text());
  }
  const auto adds_it = [&](const Rule& rule) {
    return rule.credential == spec.name ||
           (rule.implies_credential() &&
            (hosts_overlap(spec.hosts, rule.hosts) || hosts_overlap(spec.hosts, rule.redirects_to)));
  };
  if (spec.env.empty() && spec.placeholder.empty() && spec.login() == nullptr &&
      (spec.provider == nullptr || spec.provider->variables.empty()) &&
      std::ranges::none_of(policy.opening_rules(), adds_it)) {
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
    if (!other.conditions.empty() || !other.matches_method("POST") || other.as != rule.as ||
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

void check_rule(const Policy& policy, const Rule& rule, Neighbours& neighbours) {
  if (rule.governs()) check_governed(policy, rule, neighbours);
  if (!rule.conditions.empty() && !rule.governs()) check_not_voided(policy, rule, neighbours);
  check_principals(policy, rule);
  if (rule.tunnel != Tunnel::none) check_tunnel(policy, rule, neighbours);
  if (!rule.to && rule.credential.empty()) return;
  for (const Rule& other : neighbours.of(rule, policy.allow)) {
    if ((rule.to != other.to || rule.credential != other.credential) && allow_rules_overlap(rule, other)) {
      fail("{0}: this rule overlaps {1} but differs in `{2}`; give both the same `{2}`, or keep them apart",
           rule.location, other.location, rule.to != other.to ? "to" : "credential");
    }
  }
}

void check_not_to_decider(const Policy& policy, const Rule& rule) {
  if (rule.to && policy.approvals.is_deciders(*rule.to))
    fail("{}: this leads to the decider ({}), with which the sandbox could answer for itself; remove it",
         rule.location, policy.approvals.decider->location);
}

void check_forward(const Policy& policy, const Forward& forward) {
  check_not_to_decider(policy, forward.rule);
  const Forward& first = *std::ranges::find(policy.forwards, forward.port, &Forward::port);
  if (first.rule.to != forward.rule.to)
    fail("{}: {} forwards port {} elsewhere; keep one", forward.rule.location, first.rule.location,
         forward.port);
}

}  // namespace

void reject_conflicts(const Policy& policy) {
  constexpr size_t kMaxForwards = 256;
  if (policy.forwards.size() > kMaxForwards) fail("a policy can forward {} ports at most", kMaxForwards);
  Neighbours neighbours;
  Errors errors;
  for (size_t i = 0; i < policy.credentials.size(); ++i) {
    errors.attempt([&] {
      check_usable(policy, policy.credentials[i]);
      for (size_t j = 0; j < i; ++j) check_credentials_differ(policy.credentials[j], policy.credentials[i]);
    });
  }
  for (const Forward& forward : policy.forwards) errors.attempt([&] { check_forward(policy, forward); });
  for (const Rule& rule : policy.opening_rules()) {
    errors.attempt([&] {
      check_not_to_decider(policy, rule);
      check_rule(rule.asks ? *policy.asked : policy, rule, neighbours);
    });
  }
  errors.raise();
}

}  // namespace outgate
