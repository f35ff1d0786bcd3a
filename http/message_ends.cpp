#include "http/message_ends.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace outgate {

// False while it is incomplete. For WebSocket, see RFC 6455, 5.2; a server's frames have no mask.
bool MessageEnds::read_header() {
  ByteReader reader(header_);
  reader.u8();
  uint64_t length = format_ == Format::grpc ? reader.number(4) : reader.u8() & 0x7fU;
  if (format_ == Format::websocket && length >= 126) length = reader.number(length == 126 ? 2 : 8);
  if (reader.ok()) left_ = length;
  return reader.ok();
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
