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
  // Nothing is copied of a body that is `held` whole by someone else.
  RetryBuffer(size_t& session_bytes, std::string_view held) : session_bytes_(session_bytes), held_(held) {}
  ~RetryBuffer() { give_up(); }

  bool could_hold(uint64_t size) const { return !held_.empty() || size <= kMaxSize; }
  bool is_whole() const { return whole_; }
  std::string_view bytes() const { return held_.empty() ? bytes_ : held_.substr(0, sent_); }

  void add(std::string_view more) {
    sent_ += more.size();
    if (!held_.empty()) return;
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
  static constexpr size_t kMaxSize = 2 * kMiB;
  static constexpr size_t kMaxInSession = 64 * kMiB;

  size_t& session_bytes_;
  std::string_view held_;
  size_t sent_ = 0;
  std::string bytes_;
  bool whole_ = true;
};

}  // namespace outgate
