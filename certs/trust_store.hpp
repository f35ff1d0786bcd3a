#pragma once

#include <openssl/x509.h>

#include <mutex>
#include <string>
#include <vector>

#include "certs/x509.hpp"

namespace outgate {

// The roots that origins are verified against. Decoding a system's takes longer than all the rest of a
// launch, so only their names are read, and a root is decoded when a chain first names it.
class TrustStore : NonMovable {
 public:
  explicit TrustStore(std::string pem) : pem_(std::move(pem)) {}
  const std::string& pem() const { return pem_; }

  // It holds only the roots that verify() has needed.
  X509_STORE* get();
  // As X509_verify_cert(), for a context that has that store.
  int verify(X509_STORE_CTX& context) noexcept;

 private:
  struct Root {
    Handle<X509_NAME, X509_NAME_free> subject;  // Null once it has been decoded.
    std::string_view pem;
  };
  void decode_named(const X509_NAME* name);

  std::string pem_;
  std::mutex mutex_;
  std::vector<Root> roots_;
  Handle<X509_STORE, X509_STORE_free> store_;
};

}  // namespace outgate
