#include "base/json.hpp"

#include <fmt/format.h>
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

// Notes each member by its depth and key. It takes `take`, and passes over `skip`.
struct Notes final : Json::Reader {
  Use choose(size_t depth, std::string_view key) override {
    seen += fmt::format("{}{} ", depth, key);
    return key == "take" ? Use::take : key == "skip" ? Use::pass_over : Use::look_into;
  }
  void take(size_t /*depth*/, std::string_view /*key*/, const Json& value) override {
    seen += value.dump() + ' ';
  }
  std::string seen;
};

TEST(StrictJson, ShowsAReaderOnlyWhatItAsksFor) {
  Notes notes;
  EXPECT_FALSE(
      Json::read_strictly(R"({"a":[[{"t\u0061ke":{"b":1}}]],"skip":{"take":2},"c":{"d":null}})", notes));
  EXPECT_EQ(notes.seen, R"(0a 1take {"b":1} 0skip 0c 1d )");
}

TEST(StrictJson, FindsTheSameFaultsWithNoTree) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  for (const std::string& value : std::vector<std::string>{
           R"({"a":1,"b":{},"\u0061":2})", R"("\x")", "\"\xc3\"", "01", "nul", "[1,]", "1 2", R"({"a" 1})",
           "1}],[{", nested(Json::kMaxDepth), nested(Json::kMaxDepth - 1), R"("\ud83d")", "1e999",
           R"([{"a":1},{"a":1}])"}) {
    for (const char* key : {"take", "skip", "other"}) {
      const std::string text = fmt::format(R"({{"{}":{}}})", key, value);
      Notes notes;
      Json::Fault fault{};
      const bool is_valid = static_cast<bool>(Json::parse_strictly(text, fault));
      EXPECT_EQ(Json::read_strictly(text, notes), is_valid ? std::nullopt : std::optional(fault)) << text;
    }
  }
}

}  // namespace
}  // namespace outgate
