#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/handle.hpp"
#include "policy/path_matcher.hpp"
#include "policy/rule_list.hpp"

namespace outgate {

// Rules indexed by host, so that a verdict takes no longer under a long policy.
class RuleSet : NonMovable {
 public:
  using Entry = RuleEntry;

  explicit RuleSet(std::vector<Rule> rules);

  const std::vector<Rule>& rules() const { return rules_; }

  // The patterns that match this host on any port. Where an allow rule names the host exactly, wildcard
  // allow rules are left out: a broad rule must not void a narrow one.
  // Of a long list it gives a selection, as RuleList describes: without `path`, one for no path at all.
  std::vector<Entry> for_host(const HostName& host, PathMatcher* path = nullptr) const;

  // Those that it matches by a wildcard, whether or not they are left out.
  std::vector<Entry> wildcards_for(const HostName& host, PathMatcher* path = nullptr) const;

  // Visits at least every pattern that could match a host of `host`. For allow rules, an exact pattern and a
  // wildcard are never near, since no host sees both.
  // With `covered`, rules whose paths cannot cover that pattern may be passed over.
  void for_each_near(const HostPattern& host, const Glob* covered,
                     const std::function<void(const Entry&)>& visit) const;

  // The patterns that are addresses or CIDRs.
  const std::vector<Entry>& by_number() const { return by_number_; }

 private:
  using Index = std::unordered_map<std::string_view, RuleList>;

  std::vector<Rule> rules_;
  Index exact_;
  Index wildcards_;  // By their fixed part.
  Index beneath_;    // Those that a wildcard can meet, by each parent of their fixed part.
  std::vector<Entry> by_number_;
};

}  // namespace outgate
