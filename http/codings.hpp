// The content codings that Outgate can read and write again: gzip, and zlib's "deflate".
#pragma once

#include <zlib.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/handle.hpp"
#include "net/buffer.hpp"

namespace outgate {

enum class Coding { identity, gzip, deflate };
std::optional<Coding> parse_coding(std::string_view name);

class Decoder : NonMovable {
 public:
  virtual ~Decoder() = default;

  // Takes from the front of `input`, and gives a bounded piece, valid until the next call. Nothing if it is
  // damaged.
  virtual std::optional<std::string_view> step(std::string_view& input) = 0;
  bool has_more() const { return has_more_; }
  // Whether the input so far is whole.
  bool is_at_end() const { return at_end_; }

 protected:
  std::string output_ = std::string(kReadSize, '\0');
  bool has_more_ = false;
  bool at_end_ = true;
};

// For those codings and zstd. Null for any other.
std::unique_ptr<Decoder> make_decoder(std::string_view coding);

class Inflater final : public Decoder {
 public:
  Inflater();
  ~Inflater() override { inflateEnd(&stream_); }
  std::optional<std::string_view> step(std::string_view& input) override;

 private:
  z_stream stream_{};
};

class Deflater : NonMovable {
 public:
  explicit Deflater(Coding coding);
  ~Deflater() { deflateEnd(&stream_); }

  // Everything of `text` can be decoded from the result, so nothing is held back. It is valid until the next
  // call.
  std::string_view add(std::string_view text, bool last);

 private:
  z_stream stream_{};
  std::string output_;
};

}  // namespace outgate
