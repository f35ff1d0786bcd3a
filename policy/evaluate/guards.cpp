#include "policy/evaluate/steps.hpp"

namespace outgate {
namespace {

// A rule that knows its endpoints is narrower than one that is told them, and that than one for a whole host.
int narrowness(const Rule* rule) { return rule->governs() ? 2 : rule->paths.empty() ? 0 : 1; }

std::vector<const Rule*> claiming(const std::vector<RuleSet::Entry>& entries, const Destination& destination,
                                  const Request& request, const LoosePath& path) {
  const auto claims = [&](const auto& condition) { return condition->claims(request, path); };
  std::vector<const Rule*> rules;
  for (const auto& [rule, host] : entries) {
    if (host->matches_port(destination.scheme, destination.port) &&
        std::ranges::any_of(rule->conditions, claims) &&
        (narrowness(rule) != 1 || path.matches(rule->paths)) &&
        (narrowness(rule) != 0 || is_safe(request.method) || request.method == "POST" ||
         is_one_of(request.method, rule->methods)))
      add_once(rules, rule);
  }
  if (rules.empty()) return rules;
  const int narrowest = narrowness(std::ranges::max(rules, {}, narrowness));
  std::vector<const Rule*> deciding;
  // Rules of one kind add up, whatever their paths.
  std::ranges::copy_if(rules, std::back_inserter(deciding), [&](const Rule* rule) {
    return std::ranges::any_of(rules, [&](const Rule* other) {
      return narrowness(other) == narrowest && rule->has_kinds_of(*other);
    });
  });
  return deciding;
}

}  // namespace

std::vector<const Rule*> find_claiming(const Policy& policy, const Destination& destination,
                                       const Request& request) {
  std::vector<RuleSet::Entry> entries = policy.allow.for_host(destination.host);
  std::ranges::copy(policy.allow.wildcards_for(destination.host), std::back_inserter(entries));
  return claiming(entries, destination, request, LoosePath(request.path()));
}

Guards find_guards(const Policy& policy, const Destination& destination, const Request& request) {
  const std::vector<RuleSet::Entry> entries = policy.allow.for_host(destination.host);
  const std::vector<RuleSet::Entry> wildcards = policy.allow.wildcards_for(destination.host);
  const auto is_plain = [](const RuleSet::Entry& entry) { return entry.rule->conditions.empty(); };
  const auto is_like_first = [&](const RuleSet::Entry& entry) {
    return entry.rule->has_kinds_of(*entries.front().rule) && entries.front().rule->has_kinds_of(*entry.rule);
  };
  if (std::ranges::all_of(wildcards, is_plain) &&
      (std::ranges::all_of(entries, is_plain) ||
       (std::ranges::none_of(entries, is_plain) && std::ranges::all_of(entries, is_like_first) &&
        policy.redirects.for_host(destination.host).empty())))
    return {};
  const LoosePath path(request.path());
  const std::vector<const Rule*> exact = claiming(entries, destination, request, path);
  Guards guards{exact, exact.empty()};
  for (const Rule* rule : claiming(wildcards, destination, request, path)) {
    if (std::ranges::none_of(exact, [&](const Rule* other) { return other->has_kinds_of(*rule); }))
      guards.rules.push_back(rule);
  }
  return guards;
}

}  // namespace outgate
