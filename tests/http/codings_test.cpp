#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "http/recoder.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

// Each piece ends a block, mostly in the middle of a byte.
std::string encode(const std::vector<std::string>& pieces, int bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, bits, 8, Z_DEFAULT_STRATEGY);
  std::string encoded, room(1 << 16, '\0');
  for (size_t i = 0; i <= pieces.size(); ++i) {
    aim(stream, i < pieces.size() ? std::string_view(pieces[i]) : "", room);
    deflate(&stream, i < pieces.size() ? Z_BLOCK : Z_FINISH);
    encoded.append(room, 0, room.size() - stream.avail_out);
  }
  deflateEnd(&stream);
  return encoded;
}

std::string decode(std::string_view encoded, int bits) {
  z_stream stream{};
  inflateInit2(&stream, bits);
  std::string text(1 << 16, '\0');
  aim(stream, encoded, text);
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0;
  text.resize(stream.total_out);
  inflateEnd(&stream);
  return is_whole ? text : "damaged";
}

TEST(Codings, ARecodedStreamKeepsItsBytesUntilItsTextIsChanged) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& pieces, uint8_t step) {
    const int bits = *rc::gen::element(-MAX_WBITS, MAX_WBITS, MAX_WBITS + 16);
    const std::string encoded = encode(pieces, bits), text = join(pieces, "");
    const size_t changed_from = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, 2 * text.size() + 1));
    Recoder recoder(bits > MAX_WBITS ? Coding::gzip : Coding::deflate);
    std::string seen, expected, output;
    for (size_t at = 0; at < encoded.size(); at += step + 1U) {
      for (auto rest = std::string_view(encoded).substr(at, step + 1U);
           !rest.empty() || recoder.has_more();) {
        std::string piece(recoder.decode(rest).value());
        const bool last = recoder.is_at_end(), is_changed = seen.append(piece).size() > changed_from;
        expected += piece.append(is_changed ? "+" : "");
        if (is_changed) {
          output += recoder.rewrite(piece, last);
        } else if (recoder.is_between_blocks()) {
          output += recoder.release(last);
        } else {
          recoder.keep(piece.size());
        }
      }
    }
    RC_ASSERT(seen == text && decode(output, bits) == expected);
    RC_ASSERT(expected != text || output == encoded);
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
