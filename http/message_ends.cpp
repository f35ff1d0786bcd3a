#include "http/message_ends.hpp"

#include <algorithm>

#include "http/websocket.hpp"

namespace outgate {

// False while it is incomplete.
bool MessageEnds::read_header() {
  ByteReader grpc(header_);
  const FrameHead prefix{grpc.u8(), grpc.number(4)};
  const auto head = format_ == Format::websocket ? FrameHead::parse(header_)
                    : grpc.ok()                  ? std::optional(prefix)
                                                 : std::nullopt;
  if (head) left_ = head->length;
  return head.has_value();
}

bool MessageEnds::advance(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t skipped = std::min<uint64_t>(left_, bytes.size());
    left_ -= skipped;
    bytes.remove_prefix(skipped);
    if (bytes.empty()) break;
    header_ += bytes.front();
    bytes.remove_prefix(1);
    if (read_header()) header_.clear();
  }
  return left_ == 0 && header_.empty();
}

}  // namespace outgate
