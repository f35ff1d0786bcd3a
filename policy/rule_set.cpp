#include "policy/rule_set.hpp"

#include "base/text.hpp"

namespace outgate {

RuleSet::RuleSet(std::vector<Rule> rules) : rules_(std::move(rules)) {
  for (const Rule& rule : rules_) {
    for (const HostPattern& host : rule.hosts) {
      (host.is_exact() ? exact_ : wildcards_)[host.fixed_part()].push_back({&rule, &host});
      if (host.range()) by_number_.push_back({&rule, &host});
    }
  }
}

std::vector<RuleSet::Entry> RuleSet::for_host(const HostName& host) const {
  std::vector<Entry> found;
  if (const auto exact = exact_.find(host.text()); exact != exact_.end()) {
    found = exact->second;
    if (found.front().rule->effect == Effect::allow) return found;
  }
  for (std::string_view suffix = host.text(); !suffix.empty() && !wildcards_.empty();) {
    suffix = cut(suffix, ".").after;
    const auto candidates = wildcards_.find(suffix);
    if (candidates == wildcards_.end()) continue;
    for (const Entry& entry : candidates->second) {
      const bool guarded = entry.rule->effect == Effect::allow && !entry.rule->unsafe_wildcard;
      if (entry.host->matches_host(host) && !(guarded && entry.host->spans_public_suffix_of(host))) {
        found.push_back(entry);
      }
    }
  }
  return found;
}

}  // namespace outgate
