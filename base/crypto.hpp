#pragma once

#include <openssl/evp.h>

#include <openssl/sha.h>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/handle.hpp"

namespace outgate {

// OpenSSL takes bytes as unsigned.
inline const unsigned char* data_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  // The lower-case hex digest of what was added. The object can then be used again.
  std::string finish();
  void finish(std::string& hex);

 private:
  SHA256_CTX context_{};
};

std::string sha256_hex(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// Gives OpenSSL the same spare blocks as `new`, and spares it tidying up at exit. Call it before any other
// use.
void prepare_openssl();

std::string random_bytes(size_t count);
std::string random_text(size_t length, std::string_view alphabet);

// The text of OpenSSL's most recent error on this thread, whose queue is then empty.
std::string take_openssl_error();

}  // namespace outgate
