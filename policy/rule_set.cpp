#include "policy/rule_set.hpp"

#include <algorithm>
#include "base/text.hpp"

namespace outgate {
namespace {

std::vector<RuleEntry> select(const RuleList& list, PathMatcher* path) {
  if (!list.is_indexed() || path == nullptr) return list.select({});
  const PathMatcher::Readings& readings = path->readings(list.all().front().rule->effect);
  return readings ? list.select(*readings) : list.all();
}

}  // namespace

RuleSet::RuleSet(std::vector<Rule> rules) : rules_(std::move(rules)) {
  for (const Rule& rule : rules_) {
    for (const HostPattern& host : rule.hosts) {
      (host.is_exact() ? exact_ : wildcards_)[host.fixed_part()].add({&rule, &host});
      const bool meets_wildcards = rule.effect == Effect::deny || !host.is_exact();
      for (std::string_view parent = host.fixed_part(); meets_wildcards && !parent.empty();)
        beneath_[parent = cut(parent, ".").after].add({&rule, &host});
      if (host.range()) by_number_.push_back({&rule, &host});
    }
  }
  for (Index* index : {&exact_, &wildcards_, &beneath_}) {
    for (auto& [key, list] : *index) list.build_index();
  }
}

std::vector<RuleSet::Entry> RuleSet::for_host(const HostName& host, PathMatcher* path) const {
  const auto exact = exact_.find(host.text());
  std::vector<Entry> found = exact == exact_.end() ? std::vector<Entry>() : select(exact->second, path);
  if (found.empty() || found.front().rule->effect == Effect::deny)
    std::ranges::copy(wildcards_for(host, path), std::back_inserter(found));
  return found;
}

std::vector<RuleSet::Entry> RuleSet::wildcards_for(const HostName& host, PathMatcher* path) const {
  std::vector<Entry> found;
  for (std::string_view suffix = host.text(); !suffix.empty() && !wildcards_.empty();) {
    suffix = cut(suffix, ".").after;
    const auto candidates = wildcards_.find(suffix);
    if (candidates == wildcards_.end()) continue;
    for (const Entry& entry : select(candidates->second, path)) {
      const bool guarded = entry.rule->effect == Effect::allow && !entry.rule->unsafe_wildcard;
      if (entry.host->matches_host(host) && !(guarded && entry.host->spans_public_suffix_of(host))) {
        found.push_back(entry);
      }
    }
  }
  return found;
}

void RuleSet::for_each_near(const HostPattern& host, const Glob* covered,
                            const std::function<void(const Entry&)>& visit) const {
  const auto visit_at = [&](const Index& index, std::string_view key) {
    const auto found = index.find(key);
    if (found == index.end()) return;
    std::ranges::for_each(
        covered != nullptr ? found->second.select({&covered->text(), 1}) : found->second.all(), visit);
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
