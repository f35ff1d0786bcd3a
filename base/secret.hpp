#pragma once

#include <openssl/crypto.h>

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace outgate {

// A value that must not be shown. It cannot be formatted or streamed, and is wiped when freed.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string value) : value_(std::move(value)) {}
  Secret(const Secret&) = default;
  Secret(Secret&& other) noexcept { value_.swap(other.value_); }
  Secret& operator=(Secret other) noexcept {
    value_.swap(other.value_);
    return *this;
  }
  ~Secret() { explicit_bzero(value_.data(), value_.capacity()); }

  bool empty() const { return value_.empty(); }

  // In constant time, so that a sandbox cannot guess the value byte by byte.
  bool equals(std::string_view text) const {
    return text.size() == value_.size() && CRYPTO_memcmp(text.data(), value_.data(), text.size()) == 0;
  }

  // Search for this name to find every place that can see a secret.
  std::string_view expose() const { return value_; }

 private:
  std::string value_;
};

}  // namespace outgate
