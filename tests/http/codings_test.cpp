#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "http/codings.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

TEST(Codings, WhatIsEncodedInPiecesIsDecodedInOtherPieces) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& pieces, bool is_gzip, uint8_t step) {
    Deflater deflater(is_gzip ? Coding::gzip : Coding::deflate);
    std::string text, encoded, decoded;
    for (const std::string& chunk : pieces) {
      text += chunk;
      encoded += deflater.add(chunk, false);
    }
    encoded += deflater.add("", true);
    Inflater inflater;
    for (size_t at = 0; at < encoded.size(); at += step + 1U) {
      RC_ASSERT(at == 0 || !inflater.is_at_end());
      for (auto rest = std::string_view(encoded).substr(at, step + 1U); !rest.empty() || inflater.has_more();)
        decoded += inflater.step(rest).value();
    }
    RC_ASSERT(decoded == text && inflater.is_at_end());
  }));
}

TEST(Codings, TextSurvivesEachOfItsEncodings) {
  EXPECT_TRUE(rc::check([](const std::string& text) {
    RC_ASSERT(base64_decode(base64_encode(text)).value() == text);
    RC_ASSERT(percent_decode(percent_encode(text)) == text);
    std::string json;
    append_json_string(json, text);
    RC_ASSERT(Json::parse(json).is_string());
    RC_ASSERT(is_plain_in_json(text) == (json == '"' + text + '"'));
  }));
}

}  // namespace

}  // namespace outgate
