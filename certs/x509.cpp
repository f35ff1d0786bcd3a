#include "certs/x509.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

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
  std::string text(cut(cut(block, "CERTIFICATE-----").after, "-----").before);
  std::erase_if(text, [](char c) { return c <= ' '; });
  std::string der(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(der.data()), data_of(text),
                                   static_cast<int>(text.size()));
  der.resize(size <= 0 ? 0
                       : static_cast<size_t>(size) - (text.ends_with("==")  ? 2
                                                      : text.ends_with('=') ? 1
                                                                            : 0));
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
