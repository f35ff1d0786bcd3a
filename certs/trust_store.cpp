#include "certs/trust_store.hpp"

#include <openssl/err.h>

#include "base/crypto.hpp"
#include "base/error.hpp"

namespace outgate {
namespace {

// Null if the certificate is damaged. Its fields are as in RFC 5280, 4.1.
X509_NAME* subject_in(std::string_view der) {
  constexpr int kDamaged = 0x80;
  const unsigned char *at = data_of(der), *const end = at + der.size();
  // The first two are entered: the certificate, and its signed part. Then come an optional version, the
  // serial number, the algorithm, the issuer and the validity.
  for (int read = 0; read < 6;) {
    long size = 0;
    int tag = 0, kind = 0;
    if ((ASN1_get_object(&at, &size, &tag, &kind, end - at) & kDamaged) != 0) return nullptr;
    if (read >= 2) at += size;
    if (kind != V_ASN1_CONTEXT_SPECIFIC) ++read;
  }
  return d2i_X509_NAME(nullptr, &at, end - at);
}

}  // namespace

X509_STORE* TrustStore::get() {
  const std::scoped_lock lock(mutex_);
  if (store_) return store_.get();
  store_.reset(X509_STORE_new());
  if (!store_) fail("cannot set up TLS: {}", take_openssl_error());
  // A certificate that the user chose to trust need not be a root.
  X509_STORE_set_flags(store_.get(), X509_V_FLAG_PARTIAL_CHAIN);
  for (const std::string_view block : certificate_blocks(pem_))
    roots_.push_back({Handle<X509_NAME, X509_NAME_free>(subject_in(to_der(block))), block});
  ERR_clear_error();
  return store_.get();
}

void TrustStore::decode_named(const X509_NAME* name) {
  for (Root& root : roots_) {
    if (!root.subject || X509_NAME_cmp(root.subject.get(), name) != 0) continue;
    root.subject.reset();
    if (const Certificate decoded = parse_certificate(root.pem))
      X509_STORE_add_cert(store_.get(), decoded.get());
  }
}

int TrustStore::verify(X509_STORE_CTX& context) noexcept {
  const std::scoped_lock lock(mutex_);
  const STACK_OF(X509)* const shown = X509_STORE_CTX_get0_untrusted(&context);  // With the leaf.
  for (int i = 0; i < sk_X509_num(shown); ++i) {
    decode_named(X509_get_subject_name(sk_X509_value(shown, i)));
    decode_named(X509_get_issuer_name(sk_X509_value(shown, i)));
  }
  return X509_verify_cert(&context) > 0 ? 1 : 0;
}

}  // namespace outgate
