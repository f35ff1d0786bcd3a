#include <fmt/format.h>

#include <random>
#include <set>

#include "policy/evaluate/evaluate.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

class Dice {
 public:
  std::string one_of(const std::vector<std::string>& words) { return words[engine_() % words.size()]; }
  std::string path(const std::vector<std::string>& segments) {
    std::string text;
    for (size_t count = 1 + engine_() % 3; count > 0; --count) text += '/' + one_of(segments);
    return text;
  }

 private:
  std::mt19937 engine_{1};
};

Decision decide(const PolicyPtr& policy, const Request& request) {
  return evaluate_request(*policy, {Scheme::https, host("api.a.test"), 443}, request, {});
}

// A policy of one rule has no index, so those say what the long one must.
TEST(RuleList, ALongListDecidesAsItsRulesDoOneByOne) {
  Dice dice;
  std::map<Reason, int> seen;
  for (const std::string pattern : {"api.a.test", "*.a.test"}) {
    std::string allow, deny;
    std::vector<PolicyPtr> singles;
    for (int i = 0; i < 90; ++i) {
      const bool denies = i % 3 == 0;
      const std::string rule =
          fmt::format("{{host: '{}{}', methods: {}, paths: '{}{}'}}", pattern, dice.one_of({"", "", ":8443"}),
                      dice.one_of({"GET", "PUT", "[GET, PUT]"}), dice.path({"a", "ab", "b", "B", "a*", "c"}),
                      denies ? "/b" : dice.one_of({"", "/**", "/*/a"}));
      (denies ? deny : allow) += rule + ",";
      singles.push_back(policy_of(fmt::format("{}: [{}]", denies ? "deny" : "allow", rule)));
    }
    const PolicyPtr whole = policy_of(fmt::format("allow: [{}]\ndeny: [{}]", allow, deny));
    for (int i = 0; i < 300; ++i) {
      const Request request{
          dice.one_of({"GET", "PUT", "POST"}), "",
          dice.path({"a", "a", "ab", "b", "b", "B", "c", "x", "..", "a;v", "%61", "a%2fb", ""})};
      std::set<Reason> reasons;
      for (const PolicyPtr& single : singles) reasons.insert(decide(single, request).refusal.reason);
      const std::array order{Reason::denied_by_rule, Reason::none, Reason::ambiguous_path,
                             Reason::request_not_allowed};
      const Reason expected = *std::ranges::find_if(order, [&](Reason one) { return reasons.contains(one); });
      EXPECT_EQ(decide(whole, request).refusal.reason, expected) << request.method << ' ' << request.target;
      ++seen[expected];
    }
  }
  EXPECT_EQ(seen.size(), 4U);
}

TEST(RuleList, ARequestMeetsFewOfAHostsManyRules) {
  std::string text = "allow:\n";
  for (int i = 0; i < 500; ++i) text += fmt::format("- GET api.a.test/repos/{}/**\n", i);
  const PolicyPtr policy = policy_of(text);
  PathMatcher path("/repos/499/a");
  EXPECT_EQ(policy->allow.for_host(host("api.a.test"), &path).size(), 2U);
  EXPECT_EQ(policy->allow.for_host(host("api.a.test")).size(), 1U);
}

}  // namespace
}  // namespace outgate
