#include "policy/validate/validate.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

TEST(Changes, OnlyThoseThatPlainlyTakeAccessAwayCountAsSuch) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"allow: [a.test, b.test]", "allow: [b.test]", true},
      {"allow: [a.test]", "allow: [a.test]\ndeny: [PUT a.test]", true},
      {"allow: [a.test]\ndeny: [PUT a.test]\nlimits: {upload: 1MB}", "allow: []", true},
      {"allow: ['git:a.test/o/r', b.test]", "allow: [b.test]", true},
      {"allow: [a.test]", "allow: [a.test, b.test]", false},
      {"allow: [a.test]", "forward: 80", false},
      {"allow: [a.test]\nlimits: {upload: 1MB}", "allow: [a.test]", false},
      {"allow: [GET x.a.test, '*.a.test']", "allow: ['*.a.test']", false},
      {"allow: ['git:a.test/o/r', a.test/o/**]", "allow: [a.test/o/**]", false},
      {"allow: [{host: a.test, upload: 1MB}, GET a.test]", "allow: [GET a.test]", false}};
  for (const auto& [before, after, expected] : cases)
    EXPECT_EQ(only_takes_away(*policy_of(before), *policy_of(after)), expected) << before << " to " << after;
}

}  // namespace
}  // namespace outgate
