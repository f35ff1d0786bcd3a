#include "certs/authority.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"

namespace outgate {
namespace {

using std::chrono::days;
constexpr days kBackdating{1};  // For a sandbox whose clock is behind.
constexpr days kAuthorityLifetime{825};
constexpr days kLeafLifetime{30};
constexpr days kLeafRenewal{7};
constexpr size_t kMaxCommonNameLength = 64;

void require(bool succeeded) {
  if (!succeeded) fail("cannot make a certificate: {}", take_openssl_error());
}

Key generate_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  require(key != nullptr);
  return key;
}

void add_to_subject(X509* certificate, const char* field, std::string_view value) {
  require(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC, data_of(value),
                                     static_cast<int>(value.size()), -1, 0) == 1);
}

// X509_set_pubkey() would also decode it again, which takes milliseconds the first time. Only for
// generate_key()'s.
void write_own_key(X509* certificate, EVP_PKEY& key) {
  unsigned char* point = nullptr;
  const size_t size = EVP_PKEY_get1_encoded_public_key(&key, &point);
  require(size > 0 &&
          X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
                                 V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point,
                                 static_cast<int>(size)) == 1);
}

Certificate start_certificate(WallTime now, days lifetime) {
  Certificate certificate(X509_new());
  require(certificate && X509_set_version(certificate.get(), X509_VERSION_3) == 1);
  std::string serial = random_bytes(16);
  serial[0] = static_cast<char>((serial[0] & 0x3f) | 0x40);  // Positive, with no leading zero.
  require(ASN1_STRING_set(X509_get_serialNumber(certificate.get()), serial.data(), 16) == 1);
  const auto set_time = [](ASN1_TIME* field, WallTime time) {
    require(ASN1_TIME_set(field, std::chrono::system_clock::to_time_t(time)) != nullptr);
  };
  set_time(X509_getm_notBefore(certificate.get()), now - kBackdating);
  set_time(X509_getm_notAfter(certificate.get()), now + lifetime);
  add_to_subject(certificate.get(), "O", "Outgate");
  return certificate;
}

void add_extension(X509* certificate, X509* issuer, int id, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, id, value));
  require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

// Built directly, since a name pasted into OpenSSL's configuration syntax could add further names.
void add_alternative_name(X509* certificate, const HostName& host) {
  const bool by_number = host.address().has_value();
  const std::string_view bytes = by_number ? host.address()->bytes() : host.text();
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
  GENERAL_NAME* name = GENERAL_NAME_new();
  require(names && name != nullptr && sk_GENERAL_NAME_push(names.get(), name) == 1);
  ASN1_STRING* value = by_number ? ASN1_OCTET_STRING_new() : ASN1_IA5STRING_new();
  require(value != nullptr);
  GENERAL_NAME_set0_value(name, by_number ? GEN_IPADD : GEN_DNS, value);
  require(ASN1_STRING_set(value, bytes.data(), static_cast<int>(bytes.size())) == 1);
  require(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, X509V3_ADD_DEFAULT) == 1);
}

void sign(X509* certificate, X509* issuer, EVP_PKEY* key) {
  const bool has_own_digest = EVP_PKEY_is_a(key, "ED25519") == 1 || EVP_PKEY_is_a(key, "ED448") == 1;
  require(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1);
  require(X509_sign(certificate, key, has_own_digest ? nullptr : EVP_sha256()) > 0);
}

}  // namespace

Authority::Authority(Certificate certificate, Key key)
    : certificate_(std::move(certificate)), key_(std::move(key)), pem_(to_pem(*certificate_)) {}

EVP_PKEY& Authority::leaf_key() {
  if (!leaf_key_) leaf_key_ = generate_key();
  return *leaf_key_;
}

Authority Authority::generate(WallTime now) {
  Key key = generate_key();
  Certificate certificate = start_certificate(now, kAuthorityLifetime);
  X509* const self = certificate.get();
  write_own_key(self, *key);
  add_to_subject(self, "CN", "Outgate session CA " + to_hex(random_bytes(8)));
  add_extension(self, self, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  add_extension(self, self, NID_key_usage, "critical,keyCertSign,cRLSign");
  add_extension(self, self, NID_subject_key_identifier, "hash");
  sign(self, self, key.get());
  return {std::move(certificate), std::move(key)};
}

Authority Authority::from_pem(const Pem& certificate_pem, const Pem& key_pem, WallTime now) {
  const std::string& certificate_path = certificate_pem.origin;
  const std::string& key_path = key_pem.origin;
  Certificate certificate = parse_certificate(certificate_pem.text.expose());
  if (!certificate) fail("{} holds no PEM certificate", certificate_path);
  Key key = parse_key(key_pem.text.expose());
  if (!key) fail("{} holds no PEM private key, or one with a passphrase", key_path);

  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    fail("{} is not the key of the certificate in {}", key_path, certificate_path);
  }
  if (X509_check_ca(certificate.get()) != 1) {
    fail("{} is not a CA certificate; it needs basicConstraints CA:TRUE and keyUsage keyCertSign",
         certificate_path);
  }
  time_t time = std::chrono::system_clock::to_time_t(now);
  if (X509_cmp_time(X509_get0_notAfter(certificate.get()), &time) <= 0 ||
      X509_cmp_time(X509_get0_notBefore(certificate.get()), &time) > 0) {
    fail("the certificate in {} has expired or is not valid yet; make a new one", certificate_path);
  }
  return {std::move(certificate), std::move(key)};
}

Authority Authority::with_issuer(std::string_view pem, Issuer issuer) {
  Certificate certificate = parse_certificate(pem);
  require(certificate != nullptr);
  Authority authority(std::move(certificate), nullptr);
  authority.issuer_ = std::move(issuer);
  return authority;
}

X509& Authority::leaf(const HostName& host, WallTime now) {
  const Leaf* cached = leaves_.find(host.text());
  if (cached == nullptr || now < cached->minted || now - cached->minted > kLeafRenewal) {
    cached = &leaves_.put(host.text(), {issue(host, leaf_key(), now), now});
  }
  return *cached->certificate;
}

Certificate Authority::issue(const HostName& host, EVP_PKEY& key, WallTime now) const {
  if (issuer_) return issuer_(host, key);
  Certificate leaf = start_certificate(now, kLeafLifetime);
  require(X509_set_pubkey(leaf.get(), &key) == 1);
  X509* const issuer = certificate_.get();
  if (ASN1_TIME_compare(X509_get0_notAfter(leaf.get()), X509_get0_notAfter(issuer)) > 0) {
    require(X509_set1_notAfter(leaf.get(), X509_get0_notAfter(issuer)) == 1);
  }
  if (host.text().size() <= kMaxCommonNameLength) add_to_subject(leaf.get(), "CN", host.text());
  add_extension(leaf.get(), issuer, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(leaf.get(), issuer, NID_key_usage, "critical,digitalSignature");
  add_extension(leaf.get(), issuer, NID_ext_key_usage, "serverAuth");
  add_extension(leaf.get(), issuer, NID_subject_key_identifier, "hash");
  add_extension(leaf.get(), issuer, NID_authority_key_identifier, "keyid,issuer");
  add_alternative_name(leaf.get(), host);
  sign(leaf.get(), issuer, key_.get());
  return leaf;
}

}  // namespace outgate
