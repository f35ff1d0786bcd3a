#include "policy/validate/neighbours.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxComparisons = 50'000'000;

size_t patterns_in(const Rule& rule) { return std::max(rule.hosts.size(), rule.paths.size()); }

}  // namespace

void Neighbours::charge(const Rule& rule, size_t count) {
  if ((comparisons_ += count) > kMaxComparisons)
    fail("{}: too many rules share hosts to be checked against each other; merge them, or name hosts exactly",
         rule.location);
}

std::vector<std::reference_wrapper<const Rule>> Neighbours::all(const Rule& rule, const RuleSet& among) {
  charge(rule, among.rules().size() * patterns_in(rule));
  return {among.rules().begin(), among.rules().end()};
}

std::vector<std::reference_wrapper<const Rule>> Neighbours::find(const Rule& rule, const RuleSet& among,
                                                                 const Glob* covered) {
  std::vector<const Rule*> found;
  const auto add = [&](const RuleSet::Entry& entry) {
    charge(rule, 1);
    if (entry.rule != &rule) found.push_back(entry.rule);
  };
  for (const HostPattern& host : rule.hosts) among.for_each_near(host, covered, add);
  std::ranges::sort(found);
  std::vector<std::reference_wrapper<const Rule>> rules;
  for (const Rule* one : found) {
    if (!rules.empty() && &rules.back().get() == one) continue;
    charge(rule, patterns_in(rule) * patterns_in(*one));
    rules.emplace_back(*one);
  }
  return rules;
}

}  // namespace outgate
