#include "base/crypto.hpp"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"

namespace outgate {
namespace {

using Digest = std::array<unsigned char, 32>;

// Fetched once: OpenSSL 3 would otherwise look the algorithm up, under a lock, for every hash.
const EVP_MD* sha256_algorithm() {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return algorithm;
}

std::string_view as_text(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

void require(bool succeeded) {
  if (!succeeded) fail("OpenSSL failed: {}", take_openssl_error());
}

}  // namespace

// OpenSSL 3 deprecates these calls, but its newer ones allocate and lock each time that a hash begins, and
// every record has one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
Sha256::Sha256() { require(SHA256_Init(&context_) == 1); }

void Sha256::add(std::string_view bytes) {
  require(SHA256_Update(&context_, bytes.data(), bytes.size()) == 1);
}

void Sha256::finish(std::string& hex) {
  Digest digest;
  require(SHA256_Final(digest.data(), &context_) == 1 && SHA256_Init(&context_) == 1);
  hex.clear();
  append_hex(hex, as_text(digest));
}
#pragma GCC diagnostic pop

std::string Sha256::finish() {
  std::string hex;
  finish(hex);
  return hex;
}

std::string sha256_hex(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  Digest digest;
  require(HMAC(sha256_algorithm(), key.data(), static_cast<int>(key.size()), data_of(bytes), bytes.size(),
               digest.data(), nullptr) != nullptr);
  return std::string(as_text(digest));
}

void prepare_openssl() {
  CRYPTO_set_mem_functions(
      [](size_t size, const char*, int) { return size == 0 ? nullptr : allocate(size); },
      [](void* block, size_t size, const char*, int) { return std::realloc(block, size); },
      [](void* block, const char*, int) { free_unwiped(block); });
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1);
  return bytes;
}

std::string random_text(size_t length, std::string_view alphabet) {
  const size_t unbiased = 256 - 256 % alphabet.size();
  std::string text;
  while (text.size() < length) {
    for (const char c : random_bytes(length - text.size())) {
      const auto value = static_cast<unsigned char>(c);
      if (value < unbiased) text += alphabet[value % alphabet.size()];
    }
  }
  return text;
}

std::string take_openssl_error() {
  const char* text = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return text != nullptr ? text : "unknown error";
}

}  // namespace outgate
