#include "http/recoder.hpp"

#include <utility>

namespace outgate {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kMaxBlockText = 16 * kMiB;
constexpr int kMemoryLevel = 5;
constexpr size_t kFlushRoom = 64;
// In z_stream's data_type, after inflate().
constexpr int kUnusedBits = 7, kInLastBlock = 64, kBeforeBlock = 128;

constexpr std::string_view kGzipHeader = "\x1f\x8b\x08\0\0\0\0\0\0\xff"sv;
constexpr std::string_view kZlibHeader = "\x78\x01";

const Bytef* bytes_of(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }

}  // namespace

Recoder::~Recoder() {
  inflateEnd(&reader_);
  inflateEnd(&mark_);
  deflateEnd(&writer_);
}

// No bare stream that an encoder writes starts as either wrapper does. A gzip file can have several members.
void Recoder::start_member(unsigned char first) {
  if (reader_.state != nullptr) {
    inflateReset(&reader_);
    return;
  }
  wrapper_ = (first & 0x8f) == Z_DEFLATED                 ? Wrapper::zlib
             : first == 0x1f || wrapper_ == Wrapper::gzip ? Wrapper::gzip
                                                          : Wrapper::none;
  const int bits = wrapper_ == Wrapper::none   ? -MAX_WBITS
                   : wrapper_ == Wrapper::gzip ? MAX_WBITS + 16
                                               : MAX_WBITS;
  if (inflateInit2(&reader_, bits) != Z_OK || inflateInit2(&mark_, bits) != Z_OK) throw std::bad_alloc();
}

std::optional<std::string_view> Recoder::decode(std::string_view& input) {
  if (input.empty() && !has_more_) return "";
  if (at_end_) start_member(static_cast<unsigned char>(input.front()));
  aim(reader_, input, text_);
  const int result = inflate(&reader_, Z_BLOCK);
  if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return std::nullopt;
  const size_t used = input.size() - reader_.avail_in, size = text_.size() - reader_.avail_out;
  if (writer_.state == nullptr) raw_ += input.substr(0, used);
  input.remove_prefix(used);
  decoded_ += size;

  const int place = reader_.data_type & (kInLastBlock | kBeforeBlock);
  at_end_ = result == Z_STREAM_END;
  is_between_blocks_ = at_end_ || place == kBeforeBlock;
  has_more_ = !at_end_ && (reader_.avail_out == 0 || place == (kInLastBlock | kBeforeBlock));
  return std::string_view(text_).substr(0, size);
}

bool Recoder::may_keep() const {
  return writer_.state == nullptr && raw_.size() <= kMaxBlockSize && decoded_ <= kMaxBlockText;
}

std::string_view Recoder::release(bool last) {
  output_.clear();
  if (raw_.empty() && !last) return output_;
  if (shared_bits_ > 0) output_ += static_cast<char>(shared_byte_);
  output_ += std::exchange(raw_, {});
  decoded_ = kept_ = 0;
  is_marked_inside_ = !at_end_;
  shared_bits_ = at_end_ || last ? 0 : (8 - (reader_.data_type & kUnusedBits)) % 8;
  if (shared_bits_ > 0) {
    shared_byte_ = static_cast<unsigned char>(output_.back());
    output_.pop_back();
  }
  if (last) return output_;
  inflateEnd(&mark_);
  if (inflateCopy(&mark_, &reader_) != Z_OK) throw std::bad_alloc();
  if (at_end_) inflateReset(&mark_);
  return output_;
}

// The text that was kept since the mark has not been stored, since it can be a thousand times its bytes.
void Recoder::start_rewriting() {
  if (deflateInit2(&writer_, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  if (is_marked_inside_) {
    check_ = mark_.adler;
    length_ = mark_.total_out;
    deflatePrime(&writer_, shared_bits_, shared_byte_);
  } else {
    check_ = wrapper_ == Wrapper::zlib ? 1 : 0;
    output_ += wrapper_ == Wrapper::gzip ? kGzipHeader : wrapper_ == Wrapper::zlib ? kZlibHeader : "";
  }
  std::string piece;
  for (std::string_view rest = raw_; kept_ > 0;) {
    piece.resize(std::min<uint64_t>(kept_, kReadSize));
    aim(mark_, rest, piece);
    const int result = inflate(&mark_, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) throw std::bad_alloc();  // It has read these bytes before.
    if (result == Z_STREAM_END) inflateReset(&mark_);
    rest.remove_prefix(rest.size() - mark_.avail_in);
    piece.resize(piece.size() - mark_.avail_out);
    kept_ -= piece.size();
    compress(piece, Z_NO_FLUSH);
  }
  std::string().swap(raw_);
}

void Recoder::compress(std::string_view text, int flush) {
  if (!text.empty())
    check_ = (wrapper_ == Wrapper::zlib ? adler32_z : crc32_z)(check_, bytes_of(text), text.size());
  length_ += text.size();
  std::string room(deflateBound(&writer_, text.size()) + kFlushRoom, '\0');
  do {
    aim(writer_, text, room);
    deflate(&writer_, flush);
    text.remove_prefix(text.size() - writer_.avail_in);
    output_.append(room, 0, room.size() - writer_.avail_out);
  } while (writer_.avail_out == 0);
}

std::string_view Recoder::rewrite(std::string_view text, bool last) {
  output_.clear();
  const bool is_first = writer_.state == nullptr;
  if (is_first) start_rewriting();
  if (is_first || last || !text.empty()) compress(text, last ? Z_FINISH : Z_SYNC_FLUSH);
  const auto append = [this](uLong number, std::initializer_list<int> shifts) {
    for (const int shift : shifts) output_ += static_cast<char>(number >> shift);
  };
  if (last && wrapper_ == Wrapper::zlib) append(check_, {24, 16, 8, 0});
  if (last && wrapper_ == Wrapper::gzip) {
    for (const uLong number : {check_, length_}) append(number, {0, 8, 16, 24});
  }
  return output_;
}

}  // namespace outgate
