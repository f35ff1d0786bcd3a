#include "certs/x509.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/crypto.hpp"
#include "base/error.hpp"

namespace outgate {
namespace {

using Bio = Handle<BIO, BIO_free>;

Bio reading(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

std::vector<std::string_view> certificate_blocks(std::string_view pem) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  std::vector<std::string_view> blocks;
  for (size_t begin = pem.find(kBegin); begin != std::string_view::npos;
       begin = pem.find(kBegin, begin + 1)) {
    const size_t end = pem.find("-----", begin + kBegin.size());
    if (end != std::string_view::npos && pem.substr(end).starts_with(kEnd)) {
      blocks.push_back(pem.substr(begin, end + kEnd.size() - begin));
    }
  }
  return blocks;
}

Certificate parse_certificate(std::string_view pem) {
  Certificate certificate(PEM_read_bio_X509(reading(pem).get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  return certificate;
}

Key parse_key(std::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(reading(pem).get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  return key;
}

std::string to_der(std::string_view block) {
  char* name = nullptr;
  char* header = nullptr;
  unsigned char* data = nullptr;
  long size = 0;
  const bool ok = PEM_read_bio(reading(block).get(), &name, &header, &data, &size) == 1;
  std::string der = ok ? std::string(data, data + size) : "";
  for (void* part : std::initializer_list<void*>{name, header, data}) OPENSSL_free(part);
  ERR_clear_error();
  return der;
}

std::string public_key_bytes(const EVP_PKEY& key) {
  std::string bytes(static_cast<size_t>(std::max(i2d_PUBKEY(&key, nullptr), 0)), '\0');
  auto* at = reinterpret_cast<unsigned char*>(bytes.data());
  if (!bytes.empty()) i2d_PUBKEY(&key, &at);
  return bytes;
}

Key parse_public_key(std::string_view bytes) {
  const auto* at = reinterpret_cast<const unsigned char*>(bytes.data());
  return Key(d2i_PUBKEY(nullptr, &at, static_cast<long>(bytes.size())));
}

std::string to_pem(const X509& certificate) {
  const Bio out(BIO_new(BIO_s_mem()));
  if (!out || PEM_write_bio_X509(out.get(), &certificate) != 1) {
    fail("cannot write a certificate: {}", take_openssl_error());
  }
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(out.get(), &data));
  return {data, size};
}

}  // namespace outgate
