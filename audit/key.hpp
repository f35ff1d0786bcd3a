#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

namespace outgate {

// The Ed25519 key that signs a log's checkpoints, or its public half.
class AuditKey {
 public:
  // Each throws an Error that names `file` and the cause.
  static AuditKey from_private_pem(std::string_view pem, const std::string& file);
  static AuditKey from_public_pem(std::string_view pem, const std::string& file);

  // The first 16 digits of the SHA-256 of the public key's 32 bytes.
  const std::string& id() const { return id_; }
  // In hex.
  std::string sign(std::string_view bytes) const;
  bool has_signed(std::string_view bytes, std::string_view signature) const;

 private:
  AuditKey(EVP_PKEY* key, const std::string& file);

  std::shared_ptr<EVP_PKEY> key_;
  std::string id_;
};

}  // namespace outgate
