// TLS towards the sandbox and towards origins. Each session has its own, so none resumes another's
// connection.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <optional>
#include <string>

#include "base/reason.hpp"
#include "certs/authority.hpp"
#include "certs/trust_store.hpp"
#include "net/stream.hpp"

namespace outgate {

using TlsContext = Handle<SSL_CTX, SSL_CTX_free>;

// Whether the handshake's ALPN chose HTTP/2.
bool agreed_on_http2(const Stream& stream);

// Poses as whichever host the client asks for.
class TlsServer : NonMovable {
 public:
  struct Accepted {
    bool ok = false;
    bool certificate_sent = false;
    std::optional<HostName> server_name;  // The SNI.
  };

  explicit TlsServer(Authority& authority) : authority_(authority) {}

  // A client that sends no name is shown a certificate for `expected`.
  Task<Accepted> accept(Stream& stream, const HostName& expected, bool prefers_http1);

 private:
  struct Handshake;
  static constexpr long kResumableSessions = 256;
  static int choose_certificate(SSL* tls, void* server);
  static int choose_version(SSL* tls, const unsigned char** chosen, unsigned char* size,
                            const unsigned char* offered, unsigned offered_size, void* data);
  SSL_CTX* context();

  Authority& authority_;
  TlsContext context_;
};

class TlsClient : NonMovable {
 public:
  explicit TlsClient(std::shared_ptr<TrustStore> roots) : roots_(std::move(roots)) {}

  // Succeeds only if the origin proves that it is the destination's host.
  Task<Refusal> connect(Stream& stream, const Destination& destination, bool offer_http2);

 private:
  using Ticket = Handle<SSL_SESSION, SSL_SESSION_free>;
  static constexpr size_t kKeptTickets = 128;
  static int keep_ticket(SSL* tls, SSL_SESSION* ticket);
  SSL_CTX* context();

  std::shared_ptr<TrustStore> roots_;
  TlsContext context_;
  LruCache<Ticket> tickets_{kKeptTickets};  // By the name that was verified: resuming checks no certificate.
};

}  // namespace outgate
