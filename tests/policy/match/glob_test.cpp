#include <rapidcheck.h>
#include <regex>

#include "base/text.hpp"
#include "policy/match/glob.hpp"
#include "policy/match/path_readings.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

std::string words_of(const std::vector<std::string>& words) {
  return join(*rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(words))),
              "");
}

// Each star is kept apart from the next, and `**` from slashes, where it has a rule of its own.
std::string any_pattern() { return words_of({"a", "b", "/", "*a", "/*b", "a**b"}); }
std::string any_text() { return words_of({"a", "b", "/", "ab"}); }

TEST(Glob, MatchesWhatARegularExpressionWould) {
  EXPECT_TRUE(rc::check([] {
    const std::string pattern = any_pattern();
    const std::regex expression(
        replace_all(replace_all(replace_all(pattern, "**", "#"), "*", "[^/]*"), "#", ".*"));
    for (const std::string& text : {any_text(), replace_all(pattern, "*", any_text())})
      RC_ASSERT(Glob(pattern, '/').matches(text) == std::regex_match(text, expression));
  }));
}

TEST(Glob, OverlapAndCoverErrOnlyOnTheSafeSide) {
  EXPECT_TRUE(rc::check([] {
    const Glob one(any_pattern(), '/'),
        other(*rc::gen::element(any_pattern(), one.text() + any_pattern()), '/');
    const std::string text = replace_all(other.text(), "*", any_text());
    if (one.matches(text) && other.matches(text)) RC_ASSERT(one.may_overlap(other));
    if (one.covers(other) && other.matches(text)) RC_ASSERT(one.matches(text));
  }));
}

TEST(PathReadings, IncludeWhatAServerMakesOfThePath) {
  EXPECT_TRUE(rc::check([] {
    const std::string path = '/' + words_of({"a", "/", ".", "..", "%2e", "%2f", "\\"});
    const auto readings = path_readings(path, false);
    const std::string decoded = replace_all(replace_all(path, "%2e", "."), "%2f", "/");
    for (const std::string& read : {path, decoded, replace_all(decoded, "\\", "/")})
      RC_ASSERT(!readings || is_one_of(comparable_path(tidy_path(read)), *readings));
  }));
}

}  // namespace

}  // namespace outgate
