// A streaming upload in which each chunk is signed: `SIZE;chunk-signature=HEX`, CRLF, the data, CRLF. Each
// signature covers the one before it and comes before its data, so one chunk at a time is held. No length
// changes.
#include <fmt/format.h>

#include <charconv>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "identity/sigv4.hpp"

namespace outgate {
namespace {

constexpr std::string_view kMark = ";chunk-signature=";
constexpr std::string_view kTrailerMark = "x-amz-trailer-signature:";
constexpr size_t kSignatureSize = 64;
constexpr size_t kMaxLineLength = 128;
constexpr size_t kMaxChunkSize = kMiB;
constexpr size_t kMaxTrailerSize = 4 * kKiB;

class ChunkSigner final : public BodyFilter {
 public:
  ChunkSigner(SigningContext context, std::string signature, bool has_trailer)
      : context_(std::move(context)), previous_(std::move(signature)), has_trailer_(has_trailer) {}

  std::optional<std::string_view> step(std::string_view& input, bool last) override {
    held_.erase(0, std::exchange(ready_, 0)).append(std::exchange(input, {}));
    while (!after_chunks_) {
      const std::optional<bool> signed_one = sign_chunk();
      if (!signed_one || (!*signed_one && last)) return std::nullopt;
      if (!*signed_one) break;
    }
    if (after_chunks_ && (held_.size() - ready_ > kMaxTrailerSize || (last && !sign_trailer())))
      return std::nullopt;
    return std::string_view(held_).substr(0, ready_);
  }

 private:
  void put_signature(size_t at, std::string_view algorithm, std::string_view hashes) {
    previous_ = context_.sign(algorithm, fmt::format("{}\n{}", previous_, hashes));
    held_.replace(at, kSignatureSize, previous_);
  }

  // False if the chunk has not all come; nothing if it is malformed.
  std::optional<bool> sign_chunk() {
    const std::string_view rest = std::string_view(held_).substr(ready_);
    const Halves line = cut(rest.substr(0, kMaxLineLength), "\r\n");
    if (!line.found) return rest.size() < kMaxLineLength ? std::optional(false) : std::nullopt;
    const Halves head = cut(line.before, kMark);
    size_t size = 0;
    const char* digits_end = head.before.data() + head.before.size();
    const std::from_chars_result parsed = std::from_chars(head.before.data(), digits_end, size, 16);
    if (parsed.ec != std::errc() || parsed.ptr != digits_end || size > kMaxChunkSize ||
        head.after.size() != kSignatureSize)
      return std::nullopt;

    const size_t start = line.before.size() + 2;
    const size_t end = size == 0 ? start : start + size + 2;
    if (rest.size() < end) return false;
    if (!rest.substr(0, end).ends_with("\r\n")) return std::nullopt;
    put_signature(ready_ + head.before.size() + kMark.size(), "AWS4-HMAC-SHA256-PAYLOAD",
                  sha256_hex("") + '\n' + sha256_hex(rest.substr(start, size)));
    ready_ += end;
    after_chunks_ = size == 0;
    return true;
  }

  bool sign_trailer() {
    const size_t start = std::exchange(ready_, held_.size());
    if (!has_trailer_) return true;
    const size_t mark = held_.find(kTrailerMark, start);
    if (mark == std::string::npos || held_.size() < mark + kTrailerMark.size() + kSignatureSize) return false;
    std::string lines;
    for (const std::string_view line : split_words(std::string_view(held_).substr(start, mark - start), "\n"))
      lines.append(line).append("\n");
    put_signature(mark + kTrailerMark.size(), "AWS4-HMAC-SHA256-TRAILER", sha256_hex(lines));
    return true;
  }

  SigningContext context_;
  std::string previous_;
  bool has_trailer_;
  bool after_chunks_ = false;
  std::string held_;
  size_t ready_ = 0;  // How much of it has been signed.
};

}  // namespace

std::unique_ptr<BodyFilter> make_chunk_signer(SigningContext context, std::string first_signature,
                                              bool has_trailer) {
  return std::make_unique<ChunkSigner>(std::move(context), std::move(first_signature), has_trailer);
}

}  // namespace outgate
