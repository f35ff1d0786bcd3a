#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "base/file.hpp"
#include "base/handle.hpp"

namespace outgate {

// The most that one read takes from a peer, and so the most that a relay holds for each direction.
inline constexpr size_t kReadSize = 64 * kKiB;

// A queue of bytes whose storage is borrowed from a per-thread pool, so that an idle connection owns none. It
// is wiped when it is given back.
class Buffer : NonMovable {
 public:
  enum class Holds : bool { anything, ciphertext };  // The second is not wiped.
  explicit Buffer(Holds holds = Holds::anything) : holds_(holds) {}
  ~Buffer() { give_back(); }

  bool empty() const { return begin_ == end_; }
  size_t size() const { return end_ - begin_; }
  char* data() { return storage_ + begin_; }
  std::string_view view() const { return {storage_ + begin_, size()}; }

  // Consumed bytes stay readable until the next call that adds bytes or trims.
  void consume(size_t count) { begin_ += static_cast<uint32_t>(count); }
  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(bytes.size() <= capacity_ - end_ && !empty() ? storage_ + end_ : room(bytes.size()).data(),
                bytes.data(), bytes.size());
    commit(bytes.size());
  }

  // Room for `count` more bytes. commit() says how many were written there.
  std::span<char> room(size_t count);
  void commit(size_t count) { end_ += static_cast<uint32_t>(count); }

  // Gives the storage back if nothing is queued.
  void trim() {
    if (storage_ != nullptr && empty()) give_back();
  }

 private:
  void give_back();

  char* storage_ = nullptr;
  // Narrow, since an idle connection has four buffers.
  uint32_t capacity_ = 0;
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
  uint32_t used_ : 31 = 0;  // The furthest that `end_` has been before.
  Holds holds_ : 1;
};

}  // namespace outgate
