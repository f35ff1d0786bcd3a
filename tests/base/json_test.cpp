#include "base/json.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace outgate {
namespace {

TEST(StrictJson, ReadsStringsAsTheOrdinaryParserDoes) {
  const std::string filler(70, 'a');
  const std::array<std::string_view, 16> pieces = {filler, filler, filler,    "\\n",      "\\n",   "\\\"",
                                                   "\\\\", "\\/",  "\\u0041", "\xc3\xa9", "\",\"", "\",\"",
                                                   "\\",   "\"",   "\n",      "\xc3"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases each time.
  int valid = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string strings;
    for (auto count = random() % 8; count > 0; --count) strings += pieces.at(random() % pieces.size());
    std::string text = "{\"" + filler;
    text.append(R"(\t":[")").append(strings).append(R"("],"last":"x\n"})");
    Json::Fault fault{};
    const Json strict = Json::parse_strictly(text, fault), ordinary = Json::parse(text);
    ASSERT_EQ(static_cast<bool>(strict), static_cast<bool>(ordinary)) << text;
    ASSERT_EQ(strict.dump(), ordinary.dump()) << text;
    valid += strict ? 1 : 0;
  }
  EXPECT_GT(valid, 1000);
}

}  // namespace
}  // namespace outgate
