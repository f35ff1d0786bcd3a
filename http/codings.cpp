#include "http/codings.hpp"

#include <zstd.h>
#include "base/http.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr int kEitherWrapper = 32;

class Inflater final : public Decoder {
 public:
  Inflater() {
    if (inflateInit2(&stream_, MAX_WBITS + kEitherWrapper) != Z_OK) throw std::bad_alloc();
  }
  ~Inflater() override { inflateEnd(&stream_); }

  std::optional<std::string_view> step(std::string_view& input) override {
    if (input.empty() && !has_more_) return "";
    if (at_end_) inflateReset(&stream_);  // A gzip file can have several members.
    aim(stream_, input, output_);
    const int result = inflate(&stream_, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return std::nullopt;
    input.remove_prefix(input.size() - stream_.avail_in);
    at_end_ = result == Z_STREAM_END;
    has_more_ = !at_end_ && stream_.avail_out == 0;
    return std::string_view(output_).substr(0, output_.size() - stream_.avail_out);
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  // RFC 9659 allows a window of 8 MiB.
  ZstdDecoder() : stream_(ZSTD_createDCtx()) {
    if (!stream_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(stream_.get(), ZSTD_d_windowLogMax, 23);
  }

  std::optional<std::string_view> step(std::string_view& input) override {
    if (input.empty() && !has_more_) return "";
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output_.data(), output_.size(), 0};
    const size_t result = ZSTD_decompressStream(stream_.get(), &to, &from);
    if (ZSTD_isError(result) != 0) return std::nullopt;
    input.remove_prefix(from.pos);
    at_end_ = result == 0;
    has_more_ = !at_end_ && to.pos == to.size;
    return std::string_view(output_).substr(0, to.pos);
  }

 private:
  Handle<ZSTD_DCtx, ZSTD_freeDCtx> stream_;
};

}  // namespace

std::optional<Coding> parse_coding(std::string_view name) {
  if (is_identity_coding(name)) return Coding::identity;
  if (equals_ignoring_case(name, "gzip") || equals_ignoring_case(name, "x-gzip")) return Coding::gzip;
  if (equals_ignoring_case(name, "deflate")) return Coding::deflate;
  return std::nullopt;
}

std::unique_ptr<Decoder> make_decoder(std::string_view coding) {
  if (equals_ignoring_case(coding, "zstd")) return std::make_unique<ZstdDecoder>();
  if (parse_coding(coding).value_or(Coding::identity) == Coding::identity) return nullptr;
  return std::make_unique<Inflater>();
}

std::optional<Coding> parse_reply_coding(std::string_view list) {
  constexpr std::string_view kNoCodings =
      "identity none null binary 7bit 8bit base64 text plain aws-chunked utf-8 utf8 ascii us-ascii latin1 "
      "latin-1";
  const std::string names = lower(list);
  std::vector<std::string_view> codings = split_words(names, ",");
  std::erase_if(codings, [&](std::string_view name) {
    return is_word_of(name, kNoCodings) || name.starts_with("iso-8859-") || name.starts_with("windows-125") ||
           name.starts_with("charset=") || name.starts_with("text/");
  });
  return codings.size() > 1 ? std::nullopt : parse_coding(codings.empty() ? "" : codings.front());
}

void aim(z_stream& stream, std::string_view input, std::string& output) {
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
}

}  // namespace outgate
