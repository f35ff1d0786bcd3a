#include "proxy/filters/frame_scrubber.hpp"

namespace outgate {

// False while it is incomplete.
bool FrameScrubber::read_header() {
  const std::optional<FrameHead> head = FrameHead::parse(header_);
  is_unframed_ = head && (!head->fits(in_message_) || !head->mask.empty() || head->length > INT64_MAX);
  if (!head || is_unframed_) return false;
  head_ = *head;
  header_.clear();
  if (!head_.is_control()) in_message_ = !head_.is_final();
  if (head_.is_final()) put_header(head_.first, head_.length + (head_.is_control() ? 0 : scrubber_.held()));
  return true;
}

void FrameScrubber::put_header(unsigned first, uint64_t length) {
  const int width = length <= FrameHead::kMaxControlLength ? 0 : length <= UINT16_MAX ? 2 : 8;
  out_ += static_cast<char>(first);
  out_ += static_cast<char>(width == 0 ? length : width == 2 ? 126 : 127);
  for (int i = width - 1; i >= 0; --i) out_ += static_cast<char>(length >> (8 * i));
}

void FrameScrubber::put_payload(std::string_view part) {
  if (head_.is_control()) {
    control_ += part;
    if (head_.length > 0) return;
    scrubber_.scrub(control_);
    out_ += std::exchange(control_, {});
  } else if (head_.is_final()) {
    out_ += scrubber_.feed(part, head_.length == 0);
  } else {
    // Each piece of a fragment is a frame of its own, so that a ping never has to wait for held bytes.
    const std::string_view clean = scrubber_.feed(part, false);
    put_header(std::exchange(head_.first, 0), clean.size());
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
      if (!in_payload_ || (head_.length > 0 && input.empty())) continue;
    }
    const std::string_view part = input.substr(0, head_.length);
    input.remove_prefix(part.size());
    head_.length -= part.size();
    put_payload(part);
    in_payload_ = head_.length > 0;
  }
  if (is_unframed_) out_ += scrubber_.feed(std::exchange(header_, {}).append(std::exchange(input, {})), last);
  return out_;
}

}  // namespace outgate
