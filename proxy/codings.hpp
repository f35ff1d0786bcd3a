// The content codings that Outgate can read and write again: gzip, and zlib's "deflate".
#pragma once

#include <zlib.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/handle.hpp"

namespace outgate {

enum class Coding { identity, gzip, deflate };
std::optional<Coding> parse_coding(std::string_view name);

class Inflater : Pinned {
 public:
  Inflater();
  ~Inflater() { inflateEnd(&stream_); }

  // Takes from the front of `input`, and gives a bounded piece, valid until the next call. Nothing if it is
  // damaged.
  std::optional<std::string_view> step(std::string_view& input);
  bool has_more() const { return has_more_; }
  // Whether the input so far is whole.
  bool is_at_end() const { return at_end_; }

 private:
  z_stream stream_{};
  std::string output_;
  bool has_more_ = false;
  bool at_end_ = true;
};

class Deflater : Pinned {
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
