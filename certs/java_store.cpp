#include "certs/client_stores.hpp"

#include <openssl/evp.h>

#include <array>

#include "base/bytes.hpp"
#include "base/crypto.hpp"
#include "base/error.hpp"
#include "certs/x509.hpp"

namespace outgate {
namespace {

constexpr uint32_t kMagic = 0xfeedfeed;
constexpr uint32_t kVersion = 2;
constexpr uint32_t kTrustedCertificate = 2;

void append_u32(std::string& out, size_t value) {
  append_u16(out, value >> 16);
  append_u16(out, value & 0xffff);
}

void append_text(std::string& out, std::string_view text) {
  append_u16(out, text.size());
  out += text;
}

void replace_u32(std::string& out, size_t at, size_t value) {
  std::string bytes;
  append_u32(bytes, value);
  out.replace(at, bytes.size(), bytes);
}

// SHA-1 of the password in UTF-16, a fixed phrase, and the file.
std::string checksum(std::string_view content) {
  std::string start;
  for (const char c : kJavaStorePassword) append_u16(start, static_cast<size_t>(c));
  start += "Mighty Aphrodite";
  std::array<unsigned char, 20> digest{};
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> hash(EVP_MD_CTX_new());
  if (!hash || EVP_DigestInit(hash.get(), EVP_sha1()) != 1 ||
      EVP_DigestUpdate(hash.get(), start.data(), start.size()) != 1 ||
      EVP_DigestUpdate(hash.get(), content.data(), content.size()) != 1 ||
      EVP_DigestFinal(hash.get(), digest.data(), nullptr) != 1)
    fail("cannot write a Java trust store: {}", take_openssl_error());
  return {digest.begin(), digest.end()};
}

}  // namespace

std::string make_java_store(std::string_view pem) {
  constexpr size_t kCountAt = 8;
  std::string store;
  store.reserve(pem.size());
  size_t count = 0;
  for (const size_t field : {size_t{kMagic}, size_t{kVersion}, count}) append_u32(store, field);
  for (const std::string_view block : certificate_blocks(pem)) {
    const std::string der = to_der(block);
    if (der.empty()) continue;
    append_u32(store, kTrustedCertificate);
    append_text(store, fmt::format("outgate-{}", ++count));
    store.append(8, '\0');  // When it was added.
    append_text(store, "X.509");
    append_u32(store, der.size());
    store += der;
  }
  replace_u32(store, kCountAt, count);
  store += checksum(store);
  return store;
}

}  // namespace outgate
