#include "policy/evaluate/steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Not even `anyone` lets a configured secret go to another host, or in the clear.
Refusal check_binding(const Policy& policy, const CredentialSpec& credential,
                      const Destination& destination) {
  if (!credential.is_bound_to(destination)) {
    return {Reason::credential_misplaced,
            fmt::format("the credential `{}` is not for this host", credential.name),
            fmt::format("if the host should get the secret, add it to `hosts` at {}", credential.location)};
  }
  if (policy.may_send(credential, destination)) return {};
  return {Reason::credential_misplaced,
          fmt::format("the credential `{}` is sent only over HTTPS", credential.name)};
}

Refusal find_misplaced(const Policy& policy, const Destination& destination, const Principals& who) {
  for (const Principal& principal : who.all) {
    if (principal.credential.empty() || principal.inherited) continue;
    if (Refusal refusal = check_binding(policy, *policy.credential(principal.credential), destination))
      return refusal;
  }
  if (!who.has_stray_placeholder) return {};
  return {
      Reason::credential_misplaced,
      "a placeholder stands where the service could take the secret for data; send it in a header",
      "if the service reads a query parameter as the credential on every path, name it as the credential's "
      "`parameter`"};
}

bool is_read(const Request& request) {
  return !request.framing.has_body &&
         (request.method == "GET" || request.method == "HEAD" || request.method == "OPTIONS");
}

// Where the session has a credential of its own, a write without it may hide a stranger's key in its body.
bool anonymous_by_default(const Policy& policy, const Destination& destination, const Request& request) {
  return is_read(request) || !policy.binds_credential_to(destination);
}

const Proof* find_proof(const Principal& principal, Proof::State state) {
  const auto found = std::ranges::find(principal.proofs, state, &Proof::state);
  return found == principal.proofs.end() ? nullptr : &*found;
}

bool admits(const Rule& rule, const Principal& principal) {
  if (!rule.as)
    return !principal.credential.empty() ||
           (principal.inherited && find_proof(principal, Proof::State::proved) != nullptr);
  if (rule.as->anyone || is_one_of(principal.credential, rule.as->credentials)) return true;
  return std::ranges::any_of(rule.as->accounts, [&](const AccountPattern& pattern) {
    return std::ranges::any_of(principal.proofs, [&](const Proof& proof) {
      return proof.state == Proof::State::proved && proof.verifier == pattern.verifier &&
             pattern.account.matches(proof.account);
    });
  });
}

// A verifier of this rule that has yet to see the actor's token. One that needs no lookup comes first.
const VerifierSpec* unasked_verifier(const Policy& policy, const Rule& rule, const Principal& principal) {
  const VerifierSpec* chosen = nullptr;
  if (!rule.as || principal.inherited) return chosen;
  for (const AccountPattern& pattern : rule.as->accounts) {
    if (std::ranges::count(principal.proofs, pattern.verifier, &Proof::verifier) > 0) continue;
    const VerifierSpec* verifier = policy.verifier(pattern.verifier);
    if (chosen == nullptr || verifier->kind == VerifierSpec::Kind::jwt) chosen = verifier;
  }
  return chosen;
}

// Nothing is asked on behalf of a rule that some other credential of the request has already failed.
std::optional<Decision::Need> find_need(const Policy& policy, const Rule& rule, const Principals& who) {
  std::optional<Decision::Need> need;
  for (size_t i = 0; i < who.all.size(); ++i) {
    if (admits(rule, who.all[i])) continue;
    const VerifierSpec* verifier = unasked_verifier(policy, rule, who.all[i]);
    if (verifier == nullptr) return std::nullopt;
    if (!need) need = {i, verifier};
  }
  return need;
}

Refusal explain(const Rule& rule, const Principal& principal) {
  if (const Proof* proof = find_proof(principal, Proof::State::unavailable)) {
    return {Reason::identity_unavailable,
            fmt::format("the verifier `{}` could not say whose token this is", proof->verifier)};
  }
  if (find_proof(principal, Proof::State::over_limit) != nullptr) {
    return {Reason::limit_exceeded, "the session has had too many different tokens looked up",
            "raise `limits.token_lookups` in the policy"};
  }
  const Proof* proof = find_proof(principal, Proof::State::proved);
  if (principal.is_stranger()) {
    if (!principal.proofs.empty())
      return {Reason::foreign_credential,
              "the credential is not one of this session's, and proves no account"};
    return {Reason::foreign_credential, "the credential is not one of this session's",
            "if it is yours, add it under `credentials` and give the sandbox its placeholder"};
  }
  // The account stays out of the detail: a verifier's answer is not for the sandbox to read.
  const std::string who = !principal.credential.empty() ? principal.credential
                                                        : proof->verifier + ':' + printable(proof->account);
  return {Reason::account_not_allowed, "no rule allows this request under this account",
          fmt::format("to allow it, list `{}` under `as` in the rule {}", who, rule.location)};
}

// The first credential that no rule admits says most. If each has a rule of its own, the last one is named.
Refusal explain(const std::vector<const Rule*>& rules, const Principals& who) {
  if (who.all.empty()) {
    return {Reason::credential_required, "this request needs one of the session's credentials",
            fmt::format("to allow it without one, list `anonymous` under `as` in the rule {}",
                        rules.front()->location)};
  }
  const auto unwanted = std::ranges::find_if(who.all, [&](const Principal& principal) {
    return std::ranges::none_of(rules, [&](const Rule* rule) { return admits(*rule, principal); });
  });
  return explain(*rules.front(), unwanted != who.all.end() ? *unwanted : who.all.back());
}

}  // namespace

void keep_admitting(Decision& decision, const Policy& policy, const Destination& destination,
                    const Request& request, const Principals& who) {
  if (who.has_too_many) {
    decision.refusal = {Reason::limit_exceeded,
                        "it carries more than 32 credentials, or more than 512 with its cookies"};
    return;
  }
  // Rules that overlap agree on this. The client's own credentials will be dropped, so they are no matter.
  if (const std::string& added = decision.rules.front()->credential; !added.empty()) {
    decision.adds = policy.credential(added);
    decision.refusal = check_binding(policy, *decision.adds, destination);
    return;
  }
  if (std::ranges::any_of(decision.rules, &Rule::implies_credential))
    decision.adds = policy.only_credential_of(destination);
  if (decision.adds != nullptr) return;
  decision.refusal = find_misplaced(policy, destination, who);
  if (decision.refusal) return;

  const auto admits_all = [&](const Rule* rule) {
    if (!who.all.empty())
      return std::ranges::all_of(who.all,
                                 [&](const Principal& principal) { return admits(*rule, principal); });
    return rule->as ? rule->as->anonymous || rule->as->anyone
                    : !rule->has_kind(&RuleKind::needs_credential) &&
                          (decision.is_read || anonymous_by_default(policy, destination, request));
  };
  if (std::ranges::any_of(decision.rules, admits_all)) {
    std::erase_if(decision.rules, std::not_fn(admits_all));
    decision.admits_anyone =
        std::ranges::any_of(decision.rules, [](const Rule* rule) { return rule->as && rule->as->anyone; });
    return;
  }
  for (const Rule* rule : decision.rules) {
    if (!decision.need) decision.need = find_need(policy, *rule, who);
  }
  decision.refusal = decision.need ? Refusal{Reason::identity_unavailable} : explain(decision.rules, who);
  const Reason reason = decision.refusal.reason;
  const Rule& first = *decision.rules.front();
  const std::string_view advice =
      first.as || first.conditions.empty() ? "" : first.conditions.front()->login_advice;
  if (!advice.empty() && (reason == Reason::foreign_credential || reason == Reason::credential_required)) {
    decision.refusal.detail +=
        fmt::format(". A login from a file counts only if the policy names it: {}", advice);
    decision.refusal.remedy.clear();
  }
}

const Condition* find_keeper(const Policy& policy, const HostName& host) {
  return policy.find_condition(host, [](const Condition& one) { return one.kind.keeps_credential; });
}

void keep_credential(Decision& decision, const Policy& policy, const Destination& destination,
                     const Request& request, const Principals& who) {
  const auto has_it = [](const Rule* rule) {
    return rule->governs() || rule->as || !rule->credential.empty() || rule->parent != nullptr || rule->asks;
  };
  if (who.all.empty() || std::ranges::any_of(decision.rules, has_it)) return;
  const Condition* keeper = find_keeper(policy, destination.host);
  if (keeper == nullptr) return;
  decision.is_anonymised = is_read(request);
  if (decision.is_anonymised) return;
  decision.refusal = {Reason::receiver_not_allowed,
                      fmt::format("the credential writes only where a `{}` rule allows it", keeper->kind.key),
                      fmt::format("to give the rule {} the credential too, name it under `as`",
                                  decision.rules.front()->location)};
}

Principal Principal::of_account(const Policy& policy, const VerifierSpec& verifier,
                                std::string_view account) {
  const bool ignores_case = verifier.provider != nullptr && verifier.provider->whoami.ignores_case;
  Principal principal{.proofs = {{verifier.name, Proof::State::proved,
                                  ignores_case ? lower(account) : std::string(account), verifier.digest}}};
  for (const VerifierSpec& other : policy.verifiers) {
    if (&other != &verifier) principal.proofs.push_back({other.name});
  }
  return principal;
}

void Principal::restrict_to(const Policy& policy) {
  if (policy.credential(credential) == nullptr) credential.clear();
  std::erase_if(proofs, [&](const Proof& proof) {
    const VerifierSpec* verifier = policy.verifier(proof.verifier);
    return verifier == nullptr || verifier->digest != proof.digest;
  });
}

bool Principal::is_stranger() const {
  return credential.empty() && find_proof(*this, Proof::State::proved) == nullptr;
}

}  // namespace outgate
