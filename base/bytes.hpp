// The one reader for binary input from the network.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace outgate {

// Reads big-endian fields. Reading past the end yields zeros and makes ok() false for good, so a parser
// can read a whole structure and check once.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t u8() { return static_cast<uint8_t>(number(1)); }
  uint16_t u16() { return static_cast<uint16_t>(number(2)); }
  uint64_t number(size_t width) {
    uint64_t value = 0;
    for (const char c : bytes(width)) value = value << 8 | static_cast<uint8_t>(c);
    return value;
  }

  // Bytes that follow their own length, which is `width` bytes wide.
  std::string_view counted(size_t width) { return bytes(number(width)); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

inline void append_u16(std::string& out, size_t value) {
  out += static_cast<char>(value >> 8);
  out += static_cast<char>(value);
}

}  // namespace outgate
