#include "policy/policy.hpp"

#include <algorithm>

#include "base/address_class.hpp"
#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {

namespace {

std::vector<VerifierSpec> with_those_of_providers(std::vector<VerifierSpec> verifiers,
                                                  const std::vector<Rule>& rules, const Definitions& known) {
  for (const Rule& rule : rules) {
    if (!rule.as) continue;
    for (const AccountPattern& pattern : rule.as->accounts) {
      const Provider* provider = known.find_provider(pattern.verifier);
      if (provider == nullptr || provider->whoami.account.empty() ||
          std::ranges::count(verifiers, pattern.verifier, &VerifierSpec::name) > 0)
        continue;
      verifiers.push_back({.name = pattern.verifier,
                           .location = rule.location,
                           .provider = provider,
                           .url = Url::parse(provider->whoami.url),
                           .account = std::string(provider->whoami.account)});
    }
  }
  return verifiers;
}

// Two rules for the same requests, as for two accounts, have a budget each.
std::vector<Rule> with_own_budgets(std::vector<Rule> rules) {
  std::map<std::string, int> seen;
  for (Rule& rule : rules) {
    if (rule.upload)
      rule.budget_key += std::to_string(rule.is_part ? seen[rule.budget_key] - 1 : seen[rule.budget_key]++);
  }
  return rules;
}

std::vector<std::string_view> routine_hosts_of(const std::vector<Rule>& allow) {
  std::vector<std::string_view> hosts;
  for (const Rule& rule : allow) {
    for (const auto& condition : rule.conditions)
      std::ranges::copy(split_words(condition->routine_hosts, " "), std::back_inserter(hosts));
  }
  return hosts;
}

std::vector<StandIn> stand_ins_of(const std::vector<Rule>& allow,
                                  const std::vector<CredentialSpec>& credentials) {
  std::vector<StandIn> all;
  for (const Rule& rule : allow) {
    for (const auto& condition : rule.conditions) {
      for (const StandIn& stand_in : condition->stand_ins) add_once(all, stand_in);
    }
  }
  for (const CredentialSpec& spec : credentials) {
    if (spec.login() != nullptr) all.push_back({spec.renewal->url.destination.authority()});
  }
  return all;
}

std::vector<Rule> rules_for_redirects(const std::vector<Rule>& allow) {
  std::vector<Rule> rules;
  for (const Rule& rule : allow) {
    if (!rule.redirects_to.empty()) rules.push_back(rule.for_redirects());
  }
  return rules;
}

std::vector<Rule> rules_for_holding(const PolicyPtr& asked) {
  std::vector<Rule> rules;
  if (asked) std::ranges::transform(asked->allow.rules(), std::back_inserter(rules), &Rule::for_holding);
  return rules;
}

}  // namespace

Policy::Policy(PolicyDraft draft)
    : asked(std::move(draft.asked)),
      asked_unlisted(std::move(draft.asked_unlisted)),
      holding(rules_for_holding(asked)),
      approvals(std::move(draft.approvals)),
      known(std::move(draft.known)),
      sandbox(std::move(draft.sandbox)),
      credentials(std::move(draft.credentials)),
      verifiers(with_those_of_providers(std::move(draft.verifiers), draft.allow, *known)),
      allow(with_own_budgets(std::move(draft.allow))),
      redirects(rules_for_redirects(allow.rules())),
      deny(std::move(draft.deny)),
      observing(std::move(draft.observing)),
      routine_hosts(routine_hosts_of(allow.rules())),
      has_guards(
          std::ranges::any_of(allow.rules(), [](const Rule& rule) { return !rule.conditions.empty(); })),
      reads_to_deny(
          std::ranges::any_of(deny.rules(), [](const Rule& rule) { return !rule.conditions.empty(); })),
      stand_ins(stand_ins_of(allow.rules(), credentials)),
      forwards(std::move(draft.forwards)),
      explains_unlisted(draft.unlisted != Unlisted::deny),
      scan(draft.scan),
      limits(draft.limits),
      sha256(sha256_hex(draft.source)),
      settings_sha256(sha256_hex(draft.settings)) {}

Forward Forward::parse(std::string_view text, std::string location) {
  const Halves halves = cut(text, ":");
  const std::optional<uint16_t> inner = parse_port(halves.before);
  const std::optional<uint16_t> outer = halves.found ? parse_port(halves.after) : inner;
  if (!inner || !outer) fail("`{}` is not PORT or PORT:HOST_PORT, such as 5432 or 8080:3000", text);
  if (inner == 53) fail("port 53 is the sandbox's resolver; choose another, as in 5353:53");
  return {*inner,
          {.location = std::move(location),
           .as = PrincipalPattern{.anyone = true},
           .tunnel = Tunnel::tcp,
           .to = Endpoint{Address::parse("127.0.0.1").value(), *outer}}};
}

std::vector<uint16_t> Policy::forwarded_ports() const {
  std::vector<uint16_t> ports(forwards.size());
  std::ranges::transform(forwards, ports.begin(), &Forward::port);
  return ports;
}

std::vector<std::reference_wrapper<const Rule>> Policy::opening_rules() const {
  std::vector<std::reference_wrapper<const Rule>> all(allow.rules().begin(), allow.rules().end());
  if (asked) all.insert(all.end(), asked->allow.rules().begin(), asked->allow.rules().end());
  return all;
}

const Condition* Policy::find_condition(const HostName& host, bool (*test)(const Condition&)) const {
  for (const auto& [rule, pattern] : has_guards ? allow.for_host(host) : std::vector<RuleSet::Entry>()) {
    for (const auto& condition : rule->conditions) {
      if (test(*condition)) return condition.get();
    }
  }
  return asked ? asked->find_condition(host, test) : nullptr;
}

bool ApprovalSpec::is_deciders(const Destination& destination) const {
  return decider && destination.port == decider->url->destination.port && !destination.host.is_local() &&
         destination.host == decider->url->destination.host;
}

// One on this machine may listen on all of its addresses.
bool ApprovalSpec::is_deciders(const Endpoint& endpoint) const {
  if (!decider || endpoint.port != decider->url->destination.port) return false;
  const HostName& host = decider->url->destination.host;
  return host.is_local() ? !is_public(endpoint.address)
                         : host.address() == translated_v4(endpoint.address).value_or(endpoint.address);
}

bool Policy::may_send(const CredentialSpec& credential, const Destination& destination) const {
  if (!credential.is_bound_to(destination)) return false;
  if (destination.scheme == Scheme::https) return true;
  const auto names_it = [&](const HostPattern& host) {
    return host.scheme() == Scheme::http && host.matches(destination);
  };
  if (std::ranges::none_of(credential.hosts, names_it)) return false;
  // Whichever rule allows the request must keep it on loopback.
  bool has_rule = false;
  for (const Rule& rule : allow.rules()) {
    const auto is_it = [&](const HostPattern& host) { return host.is_exact() && host.matches(destination); };
    if (std::ranges::none_of(rule.hosts, is_it)) continue;
    if (!rule.to || !is_loopback(rule.to->address)) return false;
    has_rule = true;
  }
  return has_rule && redirects.for_host(destination.host).empty();
}

const VerifierSpec* Policy::verifier(std::string_view name) const {
  const auto found = std::ranges::find(verifiers, name, &VerifierSpec::name);
  return found == verifiers.end() ? nullptr : &*found;
}

bool Policy::binds_credential_to(const Destination& destination) const {
  return std::ranges::any_of(credentials,
                             [&](const CredentialSpec& spec) { return spec.is_bound_to(destination); });
}

const CredentialSpec* Policy::credential(std::string_view name) const {
  const auto found = std::ranges::find(credentials, name, &CredentialSpec::name);
  return found == credentials.end() ? nullptr : &*found;
}

const CredentialSpec* Policy::only_credential_of(const Destination& destination) const {
  const auto fits = [&](const CredentialSpec& spec) { return !spec.signs() && may_send(spec, destination); };
  if (std::ranges::count_if(credentials, fits) != 1) return nullptr;
  return &*std::ranges::find_if(credentials, fits);
}

}  // namespace outgate
