// The CA that a sandbox trusts, and the leaves that it signs for intercepted hosts. Both follow the profile
// that the strictest verifiers (OpenSSL's strict mode, rustls, Go, Java, NSS) agree on.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/host_name.hpp"
#include "base/lru_cache.hpp"
#include "base/secret.hpp"
#include "certs/x509.hpp"

namespace outgate {

class Authority {
 public:
  // A new CA whose key exists only in this object.
  static Authority generate(WallTime now);
  struct Pem {
    std::string origin;  // For messages.
    Secret text;
  };
  // Throws an Error that names the cause if the pair cannot sign leaves that clients accept.
  static Authority from_pem(const Pem& certificate_pem, const Pem& key_pem, WallTime now);

  // One whose key another process keeps. `issuer` does as issue() does there, or throws an Error.
  using Issuer = std::function<Certificate(const HostName& host, EVP_PKEY& key)>;
  static Authority with_issuer(std::string_view pem, Issuer issuer);

  // A leaf for that host and key. It is never a CA.
  Certificate issue(const HostName& host, EVP_PKEY& key, WallTime now) const;

  const std::string& pem() const { return pem_; }

  // All leaves share one key: making and encoding a key costs more than signing.
  EVP_PKEY& leaf_key();
  // The reference holds until the next call.
  X509& leaf(const HostName& host, WallTime now);

 private:
  struct Leaf {
    Certificate certificate;
    WallTime minted;
  };
  static constexpr size_t kCachedLeaves = 512;

  Authority(Certificate certificate, Key key);

  Certificate certificate_;
  Key key_;
  Issuer issuer_;  // In place of the key.
  std::string pem_;
  Key leaf_key_;
  LruCache<Leaf> leaves_{kCachedLeaves};
};

}  // namespace outgate
