#include "certs/trust_stores.hpp"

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

// SHA-1 of the password in UTF-16, a fixed phrase, and the file.
std::string checksum(std::string_view content) {
  std::string input;
  for (const char c : kJavaStorePassword) append_u16(input, static_cast<size_t>(c));
  input.append("Mighty Aphrodite").append(content);
  std::array<unsigned char, 20> digest{};
  if (EVP_Digest(input.data(), input.size(), digest.data(), nullptr, EVP_sha1(), nullptr) != 1) {
    fail("cannot write a Java trust store: {}", take_openssl_error());
  }
  return {digest.begin(), digest.end()};
}

}  // namespace

std::string make_java_store(std::string_view pem) {
  std::string entries;
  size_t count = 0;
  for (const std::string_view block : certificate_blocks(pem)) {
    const std::string der = to_der(block);
    if (der.empty()) continue;
    append_u32(entries, kTrustedCertificate);
    append_text(entries, fmt::format("outgate-{}", ++count));
    entries.append(8, '\0');  // When it was added.
    append_text(entries, "X.509");
    append_u32(entries, der.size());
    entries += der;
  }
  std::string store;
  for (const size_t field : {size_t{kMagic}, size_t{kVersion}, count}) append_u32(store, field);
  store += entries;
  return store + checksum(store);
}

}  // namespace outgate
