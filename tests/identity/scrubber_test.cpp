#include "identity/scrubber.hpp"

#include <fmt/format.h>

#include <random>

#include "base/text.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

Scrubber scrubber_for(const std::string& secret) {
  return {std::make_shared<Substitutions>(
              Substitutions{{Secret(secret), "<shown>"}, {Secret("other-secret"), "<other>"}}),
          {}};
}

TEST(Scrubber, GivesTheSameResultHoweverTheStreamIsCut) {
  const std::string secret = "ababab!c";
  const std::vector<std::string> words = {secret, "other-secret", "ab", "abab", "!", "c", "other", " "};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (int word = 0; word < 8; ++word) text += words[random() % words.size()];
    Scrubber scrubber = scrubber_for(secret);
    std::string result;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view chunk = rest.substr(0, 1 + random() % 12);
      rest.remove_prefix(chunk.size());
      result += scrubber.feed(chunk, rest.empty());
    }
    ASSERT_EQ(result, replace_all(replace_all(text, secret, "<shown>"), "other-secret", "<other>")) << text;
  }
}

TEST(Scrubber, FindsEachOfManySecretsInALongText) {
  const auto secrets = std::make_shared<Substitutions>();
  for (int n = 100; n < 356; ++n) secrets->push_back({Secret(fmt::format("key-{}-{}", n, n % 7)), "<shown>"});
  const std::string filler(2000, '-');
  for (const Substitution& secret : *secrets) {
    const std::string real(secret.real.expose());
    std::string text = fmt::format("{0}{1}{2}{0}", real, filler, real.substr(1));
    Scrubber(secrets, {}).scrub(text);
    ASSERT_EQ(text, "<shown>" + filler + real.substr(1) + "<shown>");
  }
}

TEST(Scrubber, WhatItHoldsBackDoesNotConfirmAGuess) {
  for (const char* guess : {"x sk-a1b", "x sk-zzz"})
    EXPECT_EQ(scrubber_for("sk-a1b2c3d4").feed(guess, false), "x ");
  EXPECT_EQ(scrubber_for("sk-a1b2c3d4").feed("x sk-a1b\n\n", false), "x sk-a1b\n\n");
}

}  // namespace
}  // namespace outgate
