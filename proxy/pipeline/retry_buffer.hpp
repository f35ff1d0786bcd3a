#pragma once

#include <string>
#include <string_view>

#include "base/file.hpp"
#include "base/handle.hpp"

namespace outgate {

// What has been sent of a request's body, kept so that the request can be sent again if its connection turns
// out to have been closing. It is given up if it grows too large, alone or with the session's others.
class RetryBuffer : NonMovable {
 public:
  static constexpr size_t kMaxSize = 2 * kMiB;

  explicit RetryBuffer(size_t& session_bytes) : session_bytes_(session_bytes) {}
  ~RetryBuffer() { give_up(); }

  bool is_whole() const { return whole_; }
  std::string_view bytes() const { return bytes_; }

  void add(std::string_view more) {
    if (bytes_.size() + more.size() > kMaxSize || session_bytes_ + more.size() > kMaxInSession) give_up();
    if (!whole_) return;
    bytes_ += more;
    session_bytes_ += more.size();
  }

  void give_up() {
    session_bytes_ -= bytes_.size();
    std::string().swap(bytes_);
    whole_ = false;
  }

 private:
  static constexpr size_t kMaxInSession = 64 * kMiB;

  size_t& session_bytes_;
  std::string bytes_;
  bool whole_ = true;
};

}  // namespace outgate
