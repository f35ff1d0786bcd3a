#include "base/encoding.hpp"

#include "base/crypto.hpp"
#include "base/lru_cache.hpp"
#include "base/token_shape.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

TEST(Base64, MatchesRfc4648) {
  for (const auto& [plain, encoded] : std::map<std::string, std::string>{{"", ""},
                                                                         {"f", "Zg=="},
                                                                         {"fo", "Zm8="},
                                                                         {"foo", "Zm9v"},
                                                                         {"foobar", "Zm9vYmFy"},
                                                                         {"\xfb\xff", "+/8="}}) {
    EXPECT_EQ(base64_encode(plain), encoded);
    EXPECT_EQ(base64_decode(encoded), plain);
  }
  EXPECT_EQ(base64_decode("-_8"), "\xfb\xff");
  EXPECT_FALSE(base64_decode("Zg==Zg=="));
  EXPECT_FALSE(base64_decode("Z"));
}

TEST(Percent, LeavesBrokenEscapesAlone) {
  EXPECT_EQ(percent_decode("%41%2f%zz%4"), "A/%zz%4");
  EXPECT_EQ(percent_encode("a b/\xff", "/"), "a%20b/%FF");
}

TEST(HostileText, StaysText) {
  std::string json;
  append_json_string(json, "a\"\\\n\x7f\xff");
  EXPECT_EQ(json, R"("a\"\\\u000a\u007f\u00ff")");
  EXPECT_EQ(printable("\x1b[2J\x9b"), R"(\x1b[2J\x9b)");
  EXPECT_EQ(printable("abcdef", 3), "abc...");
}

TEST(Sha256, MatchesItsTestVectorAndCanBeUsedAgain) {
  Sha256 hash;
  for (int round = 0; round < 2; ++round) {
    hash.add("a");
    hash.add("bc");
    EXPECT_EQ(hash.finish(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  }
}

TEST(TokenShape, TellsTokensFromUserNames) {
  for (const char* name : {"", "x-access-token", "oauth2", "__token__", "gitlab-ci-token",
                           "first.last@corp.example", "build-bot-2"}) {
    EXPECT_FALSE(is_token_shaped(name)) << name;
  }
  for (const char* token :
       {"sk-made-up-key", "0123456789abcdef0123", "00000000-0000-4000-8000-000000000000"}) {
    EXPECT_TRUE(is_token_shaped(token)) << token;
  }
}

TEST(TokenShape, MasksKnownTokensAndNotFileNames) {
  EXPECT_EQ(mask_known_tokens("/a/ghp_madeUp0123456789madeUp/b%3Dsk-madeUp0123456789madeUp"),
            "/a/[masked]/b%3D[masked]");
  for (const char* path : {"/hf_transfer-0.1.9-cp38-abi3-linux.whl", "/task-0123456789abcdef0123456789",
                           "/commit/0123456789abcdef0123456789"}) {
    EXPECT_EQ(mask_known_tokens(path), path);
  }
}

TEST(LruCache, ForgetsWhatWasUsedLeastRecently) {
  LruCache<int> cache(2);
  cache.put("a", 1);
  cache.put("b", 2);
  cache.put("a", 3);
  cache.put("c", 4);
  EXPECT_EQ(cache.find("b"), nullptr);
  EXPECT_EQ(*cache.find("a"), 3);
  EXPECT_EQ(cache.size(), 2);
}

}  // namespace
}  // namespace outgate
