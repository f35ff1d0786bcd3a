// Decodes a compressed reply, and encodes it again only from the point at which its text is changed. Up to
// there the origin's own bytes pass, a deflate block at a time, so that checksums of them still hold.
#pragma once

#include "base/file.hpp"
#include "http/codings.hpp"

namespace outgate {

class Recoder : NonMovable {
 public:
  // A block that is longer than this is encoded again.
  static constexpr size_t kMaxBlockSize = 512 * kKiB;

  // `deflate` is taken with or without zlib's header.
  explicit Recoder(Coding coding) : wrapper_(coding == Coding::gzip ? Wrapper::gzip : Wrapper::zlib) {}
  ~Recoder();

  // As Decoder's. Each piece of text must be answered with one call of keep(), release() or rewrite().
  std::optional<std::string_view> decode(std::string_view& input);
  bool has_more() const { return has_more_; }
  bool is_at_end() const { return at_end_; }

  // Whether the origin's own bytes can still be used.
  bool may_keep() const;
  // Whether they can be cut here.
  bool is_between_blocks() const { return is_between_blocks_; }
  // Text that has been decoded, and has not come back.
  uint64_t owed() const { return decoded_ - kept_; }
  std::string_view unreleased() const { return raw_; }

  // That many more bytes of the text are unchanged.
  void keep(size_t size) { kept_ += size; }
  // All of it is. This and the next give what the client gets, which is valid until the next call.
  std::string_view release(bool last);
  // This follows what has been kept.
  std::string_view rewrite(std::string_view text, bool last);

 private:
  enum class Wrapper { none, zlib, gzip };

  void start_member(unsigned char first);
  void start_rewriting();
  void compress(std::string_view text, int flush);

  Wrapper wrapper_;
  z_stream reader_{};
  z_stream mark_{};  // The reader as it was at the last release.
  z_stream writer_{};
  std::string text_ = std::string(kReadSize, '\0');
  std::string raw_;  // Read since the mark.
  std::string output_;
  uint64_t decoded_ = 0;  // Since the mark, as is the next.
  uint64_t kept_ = 0;

  // Blocks need not end with a byte. This is the one in which the mark lies, and how many of its bits are
  // before it.
  unsigned char shared_byte_ = 0;
  int shared_bits_ = 0;
  bool is_marked_inside_ = false;  // A member, whose header has been released.
  uLong check_ = 0;
  uLong length_ = 0;

  bool has_more_ = false;
  bool at_end_ = true;
  bool is_between_blocks_ = true;
};

}  // namespace outgate
