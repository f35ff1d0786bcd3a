#include "audit/lines.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kPiece = 128 * kKiB;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

struct Lines::Gzip : NonMovable {
  Gzip() {
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) fail("cannot start zlib");
  }
  ~Gzip() { inflateEnd(&stream); }

  // Takes from `in` what gives one piece at most.
  void inflate_piece(std::string& in, std::string& out) {
    if (status == Z_STREAM_END && !in.empty()) inflateReset(&stream);
    stream.next_in = reinterpret_cast<Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = kPiece;
    status = inflate(&stream, Z_NO_FLUSH);
    out.append(chunk.data(), kPiece - stream.avail_out);
    in.erase(0, in.size() - stream.avail_in);
  }
  bool has_more() const { return status == Z_OK && stream.avail_out == 0; }
  bool is_damaged() const { return status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR; }

  z_stream stream{};
  std::array<char, kPiece> chunk{};
  int status = Z_BUF_ERROR;
};

Lines::Lines(std::string path)
    : path_(std::move(path)),
      file_(path_ == "-" ? duplicate(STDIN_FILENO)
                         : Fd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY))) {
  if (!file_) fail_errno("cannot open {}", path_);
}

Lines::~Lines() = default;

bool Lines::is_broken_off() const { return gzip_ && gzip_->status != Z_STREAM_END; }

bool Lines::read_more() {
  raw_.resize(kPiece);
  const ssize_t got = ::read(file_.get(), raw_.data(), raw_.size());
  if (got < 0 && errno != EAGAIN) fail_errno("cannot read {}", path_);
  raw_.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  if (bytes_read_ == 0 && raw_.starts_with('\x1f')) gzip_ = std::make_unique<Gzip>();
  bytes_read_ += raw_.size();
  return !raw_.empty();
}

bool Lines::fill() {
  text_.erase(0, std::exchange(start_, 0));
  if (text_.size() > kMaxLength) text_.resize(kMaxLength);
  if (gzip_ && gzip_->is_damaged()) return false;
  if (raw_.empty() && !(gzip_ && gzip_->has_more()) && !read_more()) return false;
  if (gzip_) {
    gzip_->inflate_piece(raw_, text_);
  } else {
    text_ += raw_;
    raw_.clear();
  }
  return true;
}

std::optional<std::string_view> Lines::next() {
  for (;;) {
    const size_t end = text_.find('\n', start_);
    if (end == std::string::npos) {
      if (!fill()) return std::nullopt;
      continue;
    }
    std::string_view line = trim(std::string_view(text_).substr(start_, end - start_));
    start_ = end + 1;
    if (++number_ == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    // `attach --audit -` prints that word among the records.
    if (!line.empty() && line != "ready") return line;
  }
}

std::optional<std::string_view> Lines::next_or_rest() {
  const std::optional<std::string_view> line = next();
  if (line || start_ == text_.size()) return line;
  text_ += '\n';
  return next();
}

}  // namespace outgate
