#include "net/buffer.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace outgate {
namespace {

// One full read, with room for a head, framing and TLS overhead.
constexpr size_t kBlockSize = kReadSize + 8 * kKiB;
constexpr size_t kMaxCapacity = 1024 * kMiB;
constexpr size_t kMaxPooled = 64;

class Pool : NonMovable {
 public:
  Pool() { blocks_.reserve(kMaxPooled); }
  ~Pool() {
    for (char* block : blocks_) delete[] block;
  }

  char* take(size_t capacity) {
    if (capacity != kBlockSize || blocks_.empty()) return new char[capacity];
    char* block = blocks_.back();
    blocks_.pop_back();
    return block;
  }

  void give(char* block, size_t capacity) {
    if (capacity == kBlockSize && blocks_.size() < kMaxPooled) {
      blocks_.push_back(block);
    } else {
      delete[] block;
    }
  }

 private:
  std::vector<char*> blocks_;
};

thread_local Pool pool;

}  // namespace

std::span<char> Buffer::room(size_t count) {
  const uint32_t held = end_ - begin_;
  used_ = std::max<uint32_t>(used_, end_);
  if (held == 0) begin_ = end_ = 0;
  if (held + count > capacity_) {
    const size_t capacity = std::max<size_t>({kBlockSize, held + count, capacity_ + capacity_ / 2});
    if (capacity > kMaxCapacity) throw std::bad_alloc();
    char* storage = pool.take(capacity);
    std::copy_n(data(), held, storage);
    give_back();
    storage_ = storage;
    capacity_ = static_cast<uint32_t>(capacity);
    end_ = held;
  } else if (end_ + count > capacity_) {
    std::memmove(storage_, data(), held);
    begin_ = 0;
    end_ = held;
  }
  return {storage_ + end_, count};
}

void Buffer::give_back() {
  if (storage_ == nullptr) return;
  if (holds_ == Holds::anything) explicit_bzero(storage_, std::max<size_t>(end_, used_));
  pool.give(std::exchange(storage_, nullptr), capacity_);
  used_ = capacity_ = begin_ = end_ = 0;
}

}  // namespace outgate
