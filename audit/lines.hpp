#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.hpp"
#include "base/handle.hpp"

namespace outgate {

// The lines of a log that may be gzipped, and may still grow. Blank lines and carriage returns are dropped.
class Lines : NonMovable {
 public:
  static constexpr size_t kMaxLength = kMiB;  // A longer line is cut to this.

  // `-` is standard input. Throws an Error that names the cause.
  explicit Lines(std::string path);
  ~Lines();

  // Nothing if there is no whole line for now. It lasts until the next call.
  std::optional<std::string_view> next();
  // The same, for a log that will not grow: a last line needs no line feed.
  std::optional<std::string_view> next_or_rest();

  const std::string& path() const { return path_; }
  int descriptor() const { return file_.get(); }
  uint64_t number() const { return number_; }
  uint64_t bytes_read() const { return bytes_read_; }
  // Whether it is gzipped, and that stream is damaged or has not come to its end.
  bool is_broken_off() const;

 private:
  struct Gzip;
  bool read_more();
  bool fill();

  std::string path_;
  Fd file_;
  std::unique_ptr<Gzip> gzip_;
  std::string raw_;
  std::string text_;
  size_t start_ = 0;  // Of the next line in `text_`.
  uint64_t number_ = 0;
  uint64_t bytes_read_ = 0;
};

}  // namespace outgate
