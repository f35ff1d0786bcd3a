#include "audit/key.hpp"

#include <openssl/pem.h>

#include <array>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kKeySize = 32;
constexpr size_t kSignatureSize = 64;

using Signing = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

template <typename Read>
EVP_PKEY* read_pem(std::string_view pem, Read read) {
  pem = without_bom(pem);
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  pem_password_cb* no_password = [](char* /*out*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
    return -1;
  };
  EVP_PKEY* key = read(text.get(), nullptr, no_password, nullptr);
  take_openssl_error();
  return key;
}

}  // namespace

AuditKey::AuditKey(EVP_PKEY* key, const std::string& file) : key_(key, EVP_PKEY_free) {
  std::string bytes(kKeySize, '\0');
  size_t size = bytes.size();
  if (EVP_PKEY_get_id(key) != EVP_PKEY_ED25519 ||
      EVP_PKEY_get_raw_public_key(key, reinterpret_cast<unsigned char*>(bytes.data()), &size) != 1)
    fail("{} is not an Ed25519 key; make one with `openssl genpkey -algorithm ed25519`", file);
  id_ = sha256_hex(bytes).substr(0, 16);
}

AuditKey AuditKey::from_private_pem(std::string_view pem, const std::string& file) {
  if (EVP_PKEY* key = read_pem(pem, PEM_read_bio_PrivateKey)) return {key, file};
  fail("{} {}", file,
       contains(pem, "ENCRYPTED") ? "has a passphrase; give a copy that has none"
       : contains(pem, "PUBLIC KEY")
           ? "is a public key, and signing needs the private one"
           : "is not a private key in PEM; make one with `openssl genpkey -algorithm ed25519`");
}

AuditKey AuditKey::from_public_pem(std::string_view pem, const std::string& file) {
  if (EVP_PKEY* key = read_pem(pem, PEM_read_bio_PUBKEY)) return {key, file};
  fail("{} is {}; `openssl pkey -pubout -in PRIVATE` prints the public one", file,
       contains(pem, "PRIVATE KEY") ? "a private key" : "not a public key in PEM");
}

std::string AuditKey::sign(std::string_view bytes) const {
  const Signing signing(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, kSignatureSize> signature{};
  size_t size = signature.size();
  if (EVP_DigestSignInit(signing.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(signing.get(), signature.data(), &size, data_of(bytes), bytes.size()) != 1)
    return "";
  return to_hex({reinterpret_cast<const char*>(signature.data()), size});
}

bool AuditKey::has_signed(std::string_view bytes, std::string_view signature) const {
  const Signing checking(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const std::string raw = from_hex(signature);
  return to_hex(raw) == signature &&
         EVP_DigestVerifyInit(checking.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
         EVP_DigestVerify(checking.get(), data_of(raw), raw.size(), data_of(bytes), bytes.size()) == 1;
}

}  // namespace outgate
