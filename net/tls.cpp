#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/crypto.hpp"
#include "base/error.hpp"

namespace outgate {
namespace {

constexpr std::string_view kBothVersions = "\2h2\10http/1.1";
constexpr std::string_view kHttp1Alone = kBothVersions.substr(3);

constexpr std::string_view kHttp1First = "\10http/1.1\2h2";

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method));
  if (!context) fail("cannot set up TLS: {}", take_openssl_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Many peers close without close_notify. HTTP's own framing shows whether a message was cut short.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_default_read_buffer_len(context.get(), kReadSize);
  // AES-128 first: it is the fastest where the processor helps, and no weaker than the key exchange.
  SSL_CTX_set_ciphersuites(context.get(),
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  return context;
}

SSL* make_connection(SSL_CTX* context) {
  SSL* tls = SSL_new(context);
  if (tls == nullptr) fail("cannot set up TLS: {}", take_openssl_error());
  return tls;
}

const char* server_name_of(const SSL* tls) { return SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name); }

// A session is resumed only under the name that it was made for. In TLS 1.2, another name would go unseen.
int bind_session_to_name(SSL* tls, int* /*alert*/, void* /*data*/) {
  const unsigned char* name = nullptr;
  size_t size = 0;
  SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &name, &size);
  const std::string hash = sha256_hex({reinterpret_cast<const char*>(name), size});
  return SSL_set_session_id_context(tls, data_of(hash), SSL_MAX_SID_CTX_LENGTH);
}

Refusal describe_failure(const Stream& stream) {
  const long verified = SSL_get_verify_result(stream.tls());
  if (verified == X509_V_OK) {
    const char* cause = ERR_reason_error_string(stream.tls_error());
    return {Reason::upstream_tls_failed, fmt::format("the TLS handshake with the server failed ({})",
                                                     cause != nullptr ? cause : "connection closed")};
  }
  const bool unknown_root = verified == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                            verified == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                            verified == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
  return {Reason::upstream_certificate,
          fmt::format("the server's certificate is not valid ({}){}", X509_verify_cert_error_string(verified),
                      unknown_root ? "; a private CA must be given to Outgate with --upstream-ca" : "")};
}

}  // namespace

bool agreed_on_http2(const Stream& stream) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (stream.tls() != nullptr) SSL_get0_alpn_selected(stream.tls(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

struct TlsServer::Handshake {
  const HostName& expected;
  bool prefers_http1;
  bool certificate_sent = false;
};

int TlsServer::choose_version(SSL* tls, const unsigned char** chosen, unsigned char* size,
                              const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const std::string_view ours =
      static_cast<Handshake*>(SSL_get_app_data(tls))->prefers_http1 ? kHttp1First : kBothVersions;
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, data_of(ours),
                                           static_cast<unsigned>(ours.size()), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

int TlsServer::choose_certificate(SSL* tls, void* server) {
  Authority& authority = static_cast<TlsServer*>(server)->authority_;
  Handshake& handshake = *static_cast<Handshake*>(SSL_get_app_data(tls));
  const char* name = server_name_of(tls);
  try {
    const std::optional<HostName> host = name != nullptr ? HostName::parse(name) : handshake.expected;
    handshake.certificate_sent = host && SSL_use_cert_and_key(tls, &authority.leaf(*host, wall_now()),
                                                              &authority.leaf_key(), nullptr, 1) == 1;
  } catch (const std::exception&) {
    return 0;
  }
  return handshake.certificate_sent ? 1 : 0;
}

SSL_CTX* TlsServer::context() {
  if (context_) return context_.get();
  context_ = make_context(TLS_server_method());
  // A ticket only names a session that is kept here. Sealing the session into it costs a tenth of a
  // handshake.
  SSL_CTX_set_options(context_.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
  SSL_CTX_sess_set_cache_size(context_.get(), kResumableSessions);
  // No finite fields: the largest costs a thousand times as much as these, and the sandbox would choose it.
  if (SSL_CTX_set1_groups_list(context_.get(), "X25519:P-256:P-384:P-521:X448") != 1)
    fail("cannot set up TLS: {}", take_openssl_error());
  SSL_CTX_set_client_hello_cb(context_.get(), bind_session_to_name, nullptr);
  SSL_CTX_set_num_tickets(context_.get(), 1);
  SSL_CTX_set_alpn_select_cb(context_.get(), choose_version, nullptr);
  SSL_CTX_set_cert_cb(context_.get(), choose_certificate, this);
  return context_.get();
}

Task<TlsServer::Accepted> TlsServer::accept(Stream& stream, const HostName& expected, bool prefers_http1) {
  Handshake handshake{expected, prefers_http1};
  SSL* tls = make_connection(context());
  SSL_set_accept_state(tls);
  SSL_set_app_data(tls, &handshake);
  Accepted accepted;
  accepted.ok = co_await stream.handshake(tls);
  SSL_set_app_data(tls, nullptr);
  accepted.certificate_sent = handshake.certificate_sent;
  if (const char* name = server_name_of(tls)) {
    accepted.server_name = HostName::parse(name);
    accepted.ok = accepted.ok && accepted.server_name;
  }
  co_return accepted;
}

int TlsClient::keep_ticket(SSL* tls, SSL_SESSION* ticket) {
  const char* name = server_name_of(tls);
  if (name == nullptr) return 0;
  static_cast<TlsClient*>(SSL_get_app_data(tls))->tickets_.put(name, Ticket(ticket));
  return 1;
}

SSL_CTX* TlsClient::context() {
  if (context_) return context_.get();
  context_ = make_context(TLS_client_method());
  SSL_CTX_set1_cert_store(context_.get(), roots_->get());
  SSL_CTX_set_cert_verify_callback(
      context_.get(),
      [](X509_STORE_CTX* chain, void* roots) { return static_cast<TrustStore*>(roots)->verify(*chain); },
      roots_.get());
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_session_cache_mode(context_.get(), SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context_.get(), keep_ticket);
  return context_.get();
}

Task<Refusal> TlsClient::connect(Stream& stream, const Destination& destination, bool offer_http2) {
  const HostName& host = destination.host;
  Handle<SSL, SSL_free> tls(make_connection(context()));
  SSL_set_connect_state(tls.get());
  SSL_set_app_data(tls.get(), this);
  SSL_set_hostflags(tls.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named = host.address()
                         ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls.get()), host.text().c_str()) == 1
                         : SSL_set1_host(tls.get(), host.text().c_str()) == 1 &&
                               SSL_set_tlsext_host_name(tls.get(), host.text().c_str()) == 1;
  const std::string_view versions = offer_http2 ? kBothVersions : kHttp1Alone;
  if (!named ||
      SSL_set_alpn_protos(tls.get(), data_of(versions), static_cast<unsigned>(versions.size())) != 0)
    fail("cannot set up TLS: {}", take_openssl_error());
  if (const Ticket* ticket = tickets_.find(host.text())) SSL_set_session(tls.get(), ticket->get());

  const bool connected = co_await stream.handshake(tls.release());
  co_return connected ? Refusal() : describe_failure(stream);
}

}  // namespace outgate
