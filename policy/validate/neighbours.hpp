#pragma once

#include <functional>
#include <vector>

#include "policy/rule_set.hpp"

namespace outgate {

template <typename T, typename Test>
bool any_pair(const std::vector<T>& first, const std::vector<T>& second, Test test) {
  return std::ranges::any_of(
      first, [&](const T& a) { return std::ranges::any_of(second, [&](const T& b) { return test(a, b); }); });
}

inline bool hosts_overlap(const std::vector<HostPattern>& a, const std::vector<HostPattern>& b) {
  return any_pair(a, b, std::mem_fn(&HostPattern::may_overlap));
}

// Finds the rules that are worth comparing with a rule, and keeps count, since a policy could ask for
// billions of comparisons.
class Neighbours {
 public:
  // In their order, the other rules of `among` that may share a host with this one. Throws an Error once
  // there have been too many.
  std::vector<std::reference_wrapper<const Rule>> of(const Rule& rule, const RuleSet& among) {
    return find(rule, among, nullptr);
  }
  // The same, but it may leave out those whose paths cannot cover this one's.
  std::vector<std::reference_wrapper<const Rule>> around(const Rule& rule, const RuleSet& among) {
    return find(rule, among, rule.paths.empty() ? nullptr : &rule.paths.front());
  }

  // The same, whatever their hosts.
  std::vector<std::reference_wrapper<const Rule>> all(const Rule& rule, const RuleSet& among);

 private:
  std::vector<std::reference_wrapper<const Rule>> find(const Rule& rule, const RuleSet& among,
                                                       const Glob* covered);
  void charge(const Rule& rule, size_t count);

  size_t comparisons_ = 0;
};

}  // namespace outgate
