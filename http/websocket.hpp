// The head of a WebSocket frame (RFC 6455, 5.2).
#pragma once

#include <optional>

#include "base/bytes.hpp"

namespace outgate {

struct FrameHead {
  static constexpr size_t kMaxControlLength = 125;

  unsigned first = 0;  // Its first byte.
  uint64_t length = 0;
  std::string_view mask;

  // Nothing while it is incomplete.
  static std::optional<FrameHead> parse(std::string_view bytes) {
    ByteReader reader(bytes);
    FrameHead head{reader.u8()};
    const unsigned second = reader.u8();
    head.length = second & 0x7fU;
    if (head.length > kMaxControlLength) head.length = reader.number(head.length == 126 ? 2 : 8);
    head.mask = reader.bytes((second & 0x80U) != 0 ? 4 : 0);
    return reader.ok() ? std::optional(head) : std::nullopt;
  }

  bool is_final() const { return (first & 0x80U) != 0; }
  bool is_control() const { return (first & 0x08U) != 0; }
  // Whether it may come next, with no extension in use.
  bool fits(bool in_message) const {
    return (first & 0x70U) == 0 &&
           (is_control() ? is_final() && length <= kMaxControlLength : in_message == ((first & 0x0fU) == 0));
  }
};

}  // namespace outgate
