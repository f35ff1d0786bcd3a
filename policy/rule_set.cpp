#include "policy/rule_set.hpp"

#include <algorithm>
#include "base/text.hpp"

namespace outgate {

RuleSet::RuleSet(std::vector<Rule> rules) : rules_(std::move(rules)) {
  for (const Rule& rule : rules_) {
    for (const HostPattern& host : rule.hosts) {
      (host.is_exact() ? exact_ : wildcards_)[host.fixed_part()].push_back({&rule, &host});
      const bool meets_wildcards = rule.effect == Effect::deny || !host.is_exact();
      for (std::string_view parent = host.fixed_part(); meets_wildcards && !parent.empty();)
        beneath_[parent = cut(parent, ".").after].push_back({&rule, &host});
      if (host.range()) by_number_.push_back({&rule, &host});
    }
  }
}

std::vector<RuleSet::Entry> RuleSet::for_host(const HostName& host) const {
  const auto exact = exact_.find(host.text());
  if (exact != exact_.end() && exact->second.front().rule->effect == Effect::allow) return exact->second;
  std::vector<Entry> found = wildcards_for(host);
  if (exact != exact_.end()) found.insert(found.begin(), exact->second.begin(), exact->second.end());
  return found;
}

std::vector<RuleSet::Entry> RuleSet::wildcards_for(const HostName& host) const {
  std::vector<Entry> found;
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

void RuleSet::for_each_near(const HostPattern& host, const std::function<void(const Entry&)>& visit) const {
  const auto visit_at = [&](const Index& index, std::string_view key) {
    if (const auto found = index.find(key); found != index.end()) std::ranges::for_each(found->second, visit);
  };
  const bool is_deny = !rules_.empty() && rules_.front().effect == Effect::deny;
  const std::string_view fixed = host.fixed_part();
  if (host.is_exact()) visit_at(exact_, fixed);
  if (host.is_exact() && !is_deny) return;
  for (std::string_view suffix = fixed; !suffix.empty(); suffix = cut(suffix, ".").after)
    visit_at(wildcards_, suffix);
  visit_at(wildcards_, "");
  if (host.is_exact()) return;
  visit_at(beneath_, fixed);
}

}  // namespace outgate
