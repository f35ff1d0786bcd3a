#include "policy/match/secret_scanner.hpp"

#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/unbroken.hpp"

namespace outgate {
namespace {

using testing::ElementsAre;

// Made up. The first four are those whose unbroken start is shortest.
std::vector<std::pair<std::string, std::string>> secrets() {
  const std::string noise = "madeUpMadeUpmadeUpMadeUpmadeUpMadeUpmade";
  return {{"private_key", "-----BEGIN EC PRIVATE KEY-----\n" + noise},
          {"private_key", "-----BEGIN PRIVATE KEY-----\r\n" + noise},
          {"aws_key", "SecretAccessKey: " + noise},
          {"aws_key", "secret_access_key = " + noise},
          {"aws_key", "AKIAMADEUPMADEUP2345"},
          {"github_token", "github_pat_" + noise.substr(0, 22) + '_' + noise + noise.substr(0, 19)},
          {"google_key", "ya29.a0." + noise + '-' + noise},
          {"huggingface_token", "hf_" + noise.substr(0, 34)}};
}

TEST(SecretScanner, FindsASecretAtEachPlaceInALongTextOfShortWords) {
  constexpr size_t kStretch = kGroups * kGroupSize;
  std::string prose;
  while (prose.size() < 2 * kStretch) prose += "(if, so) ";
  for (const auto& [kind, secret] : secrets()) {
    const std::string wrapped = base64_encode("ab" + secret).insert(8, "\r\n");
    for (const std::string& coded : {secret, to_hex(secret), wrapped, replace_all(secret, "_", "%5F"),
                                     replace_all(replace_all(secret, "\n", "\\n"), " ", "+")}) {
      for (size_t at = 0; at < kStretch + kGroupSize;
           at += at == 4 * kGroupSize ? kStretch - 8 * kGroupSize : 1) {
        SecretScanner scanner([](std::string_view) { return false; });
        scanner.feed(fmt::format("{}\"{}\"{}", prose.substr(0, at), coded, prose), true);
        ASSERT_THAT(scanner.kinds(), ElementsAre(kind)) << coded << " at " << at;
      }
    }
  }
}

TEST(SecretScanner, FindsASecretInAFormAndInBase64ThatIsWrappedAnywhere) {
  for (const auto& [kind, secret] : secrets()) {
    std::vector<std::string> texts = {"q=why+does+" + replace_all(percent_encode(secret, ""), "%20", "+") +
                                      "+fail"};
    for (const char* gap : {"\\r\\n", "%0D%0A"}) {
      for (size_t at = 4; at <= 20; at += 4) texts.push_back(base64_encode("a " + secret).insert(at, gap));
    }
    for (const std::string& text : texts) {
      SecretScanner scanner([](std::string_view) { return false; });
      scanner.feed(text, true);
      EXPECT_THAT(scanner.kinds(), ElementsAre(kind)) << text;
    }
  }
}

TEST(UnbrokenGroups, NoCharacterOfATokenBreaksAGroup) {
  for (int c = 0; c < 128; ++c) {
    const std::string text(kGroups * kGroupSize + 1, static_cast<char>(c));
    if (!is_alphanumeric(text[0]) && !contains("+-_./%\\\r\n", text.substr(0, 1))) continue;
    EXPECT_EQ(unbroken_groups(&text[1]), ~uint64_t{0}) << c;
  }
}

}  // namespace
}  // namespace outgate
