#include "identity/sigv4.hpp"

#include "base/crypto.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

const SigningContext kContext{Secret("made-up"), "20260101T000000Z", "20260101/r/s3/aws4_request"};

std::optional<std::string> sign_in_two_parts(const std::string& body, size_t cut_at, bool has_trailer) {
  const std::unique_ptr<BodyFilter> signer = make_chunk_signer(kContext, "seed", has_trailer);
  std::string out;
  for (const bool last : {false, true}) {
    std::string_view input =
        last ? std::string_view(body).substr(cut_at) : std::string_view(body).substr(0, cut_at);
    const std::optional<std::string_view> part = signer->step(input, last);
    if (!part) return std::nullopt;
    out += *part;
  }
  return out;
}

TEST(ChunkSigner, ChainsEverySignatureAtAnyCut) {
  const auto body = [](const std::string& first, const std::string& second, const std::string& third) {
    return "5;chunk-signature=" + first + "\r\nhello\r\n0;chunk-signature=" + second +
           "\r\nx-amz-checksum-crc32:AAAA\r\n" + "x-amz-trailer-signature:" + third + "\r\n\r\n";
  };
  const std::string first =
      kContext.sign("AWS4-HMAC-SHA256-PAYLOAD", "seed\n" + sha256_hex("") + '\n' + sha256_hex("hello"));
  const std::string second =
      kContext.sign("AWS4-HMAC-SHA256-PAYLOAD", first + '\n' + sha256_hex("") + '\n' + sha256_hex(""));
  const std::string third =
      kContext.sign("AWS4-HMAC-SHA256-TRAILER", second + '\n' + sha256_hex("x-amz-checksum-crc32:AAAA\n"));
  const std::string zeros(64, '0');
  const std::string given = body(zeros, zeros, zeros);
  for (size_t cut_at = 0; cut_at <= given.size(); ++cut_at) {
    ASSERT_EQ(sign_in_two_parts(given, cut_at, true), body(first, second, third)) << cut_at;
  }
}

TEST(ChunkSigner, RefusesWhatItCannotSign) {
  const std::string mark = ";chunk-signature=" + std::string(64, '0') + "\r\n";
  for (const std::string& body :
       {"5" + mark + "hel", "5" + mark + "helloXX", "zz" + mark, "ffffffff" + mark,
        std::string("5\r\nhello\r\n"), std::string(200, 'a'), "0" + mark + std::string(5000, 'x')}) {
    EXPECT_FALSE(sign_in_two_parts(body, 1, false)) << body.substr(0, 20);
  }
}

}  // namespace
}  // namespace outgate
