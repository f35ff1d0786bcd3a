#include "proxy/filters/frame_scrubber.hpp"

#include "base/bytes.hpp"

namespace outgate {
namespace {

constexpr unsigned kFinal = 0x80, kReserved = 0x70, kControl = 0x08, kOpcode = 0x0f, kMasked = 0x80;
constexpr size_t kMaxControlLength = 125;

}  // namespace

// False while it is incomplete.
bool FrameScrubber::read_header() {
  ByteReader reader(header_);
  first_ = reader.u8();
  const unsigned second = reader.u8();
  left_ = second & ~kMasked;
  if (left_ > kMaxControlLength) left_ = reader.number(left_ == 126 ? 2 : 8);
  if (!reader.ok()) return false;
  const bool is_control = (first_ & kControl) != 0, is_final = (first_ & kFinal) != 0;
  is_unframed_ =
      (first_ & kReserved) != 0 || (second & kMasked) != 0 || left_ > INT64_MAX ||
      (is_control ? !is_final || left_ > kMaxControlLength : in_message_ != ((first_ & kOpcode) == 0));
  if (is_unframed_) return false;
  header_.clear();
  if (!is_control) in_message_ = !is_final;
  if (is_final) put_header(first_, left_ + (is_control ? 0 : scrubber_.held()));
  return true;
}

void FrameScrubber::put_header(unsigned first, uint64_t length) {
  const int width = length <= kMaxControlLength ? 0 : length <= UINT16_MAX ? 2 : 8;
  out_ += static_cast<char>(first);
  out_ += static_cast<char>(width == 0 ? length : width == 2 ? 126 : 127);
  for (int i = width - 1; i >= 0; --i) out_ += static_cast<char>(length >> (8 * i));
}

void FrameScrubber::put_payload(std::string_view part) {
  if ((first_ & kControl) != 0) {
    control_ += part;
    if (left_ > 0) return;
    scrubber_.scrub(control_);
    out_ += std::exchange(control_, {});
  } else if ((first_ & kFinal) != 0) {
    out_ += scrubber_.feed(part, left_ == 0);
  } else {
    // Each piece of a fragment is a frame of its own, so that a ping never has to wait for held bytes.
    const std::string_view clean = scrubber_.feed(part, false);
    put_header(std::exchange(first_, 0), clean.size());
    out_ += clean;
  }
}

std::optional<std::string_view> FrameScrubber::step(std::string_view& input, bool last) {
  out_.clear();
  while (!input.empty() && !is_unframed_) {
    if (!in_payload_) {
      header_ += input.front();
      input.remove_prefix(1);
      in_payload_ = read_header();
      if (!in_payload_ || (left_ > 0 && input.empty())) continue;
    }
    const std::string_view part = input.substr(0, left_);
    input.remove_prefix(part.size());
    left_ -= part.size();
    put_payload(part);
    in_payload_ = left_ > 0;
  }
  if (is_unframed_) out_ += scrubber_.feed(std::exchange(header_, {}).append(std::exchange(input, {})), last);
  return out_;
}

}  // namespace outgate
