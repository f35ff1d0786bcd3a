// The content codings that Outgate can read.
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
// The same for a reply. Stored objects have charsets and the like there, which no client takes for a coding.
std::optional<Coding> parse_reply_coding(std::string_view list);

// Sets where zlib reads and writes.
void aim(z_stream& stream, std::string_view input, std::string& output);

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

// For gzip, deflate and zstd. Null for any other.
std::unique_ptr<Decoder> make_decoder(std::string_view coding);

}  // namespace outgate
