#include "proxy/connection.hpp"

#include <fmt/core.h>
#include <openssl/err.h>

#include <algorithm>

#include "base/text.hpp"
#include "proxy/http1_server.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr char kTlsHandshake = 0x16;
constexpr Duration kHandshakeTime = 30s;
// A connection that is denied is still read, so that an HTTP client can be told why. One that waits for the
// server to speak first is closed after this long.
constexpr Duration kTimeToExplain = 1s;

// Records a denied connection as it ends, unless a request on it has been recorded instead.
class Attempt : Pinned {
 public:
  Attempt(Session& session, const Approach& approach) : session_(session), approach_(approach) {
    crossing_.aim_at(*approach.destination);
    if (!approach.destination->host.is_internal()) {
      apply_verdict(judge_connection(*session.policy(), *approach.destination), crossing_);
    }
  }
  ~Attempt() {
    if (is_denied() && !approach_.had_request) session_.record(crossing_);
  }

  bool is_denied() const { return static_cast<bool>(crossing_.refusal); }
  void deny(Refusal refusal) {
    if (is_denied()) return;
    crossing_.refusal = std::move(refusal);
    crossing_.rules.clear();
  }

 private:
  Session& session_;
  const Approach& approach_;
  Crossing crossing_{.kind = CrossingKind::tunnel};
};

bool may_start_request(std::string_view bytes) {
  const Halves first = cut(bytes, " ");
  return std::ranges::any_of(known_methods(), [&](std::string_view method) {
    return first.found ? method == first.before : method.starts_with(first.before);
  });
}

Refusal handshake_refusal(const Stream& stream, bool certificate_sent) {
  const char* cause = ERR_reason_error_string(stream.tls_error());
  const std::string_view text = cause != nullptr ? cause : "it was not finished";
  if (certificate_sent) {
    return {Reason::certificate_rejected,
            fmt::format("the client gave up after seeing Outgate's certificate ({})", text),
            "it pins certificates or has a trust store of its own; point it at the bundle in $SSL_CERT_FILE"};
  }
  return {Reason::malformed_request,
          fmt::format("its TLS handshake is malformed or not supported ({})", text)};
}

// Finds out what the client speaks. A port implies nothing, and neither does CONNECT.
Task<> inspect(Context& context, Stream& stream, Destination target) {
  Approach approach;
  approach.destination = std::move(target);
  Attempt attempt(context.session, approach);
  const std::optional<bool> spoke =
      co_await within(attempt.is_denied() ? kTimeToExplain : context.idle(), stream.fill_to(1));
  if (spoke != true) co_return;

  if (stream.input().view().front() == kTlsHandshake) {
    approach.destination->scheme = Scheme::https;
    const HostName& host = approach.destination->host;
    const std::optional<TlsServer::Accepted> tls =
        co_await within(std::min(kHandshakeTime, context.idle()), context.tls.accept(stream, host));
    if (!tls || !tls->ok) {
      attempt.deny(handshake_refusal(stream, tls && tls->certificate_sent));
      co_return;
    }
    approach.server_name = tls->server_name;
    if (tls->server_name && *tls->server_name != host) {
      attempt.deny({Reason::host_mismatch, "its TLS server name is " + tls->server_name->text()});
    }
  } else {
    approach.destination->scheme = Scheme::http;
    if (attempt.is_denied() && !may_start_request(stream.input().view())) co_return;
  }
  co_await serve_http1(context, stream, approach);
}

}  // namespace

Task<> serve_captured(Context& context, Fd socket, Destination target) {
  Stream stream(std::move(socket));
  co_await inspect(context, stream, std::move(target));
}

Task<> serve_explicit(Context& context, Fd socket) {
  Stream stream(std::move(socket));
  Approach approach;
  std::optional<Destination> target = co_await serve_http1(context, stream, approach);
  if (!target) co_return;
  const std::optional<bool> accepted = co_await within(context.idle(), stream.flush());
  if (accepted == true) co_await inspect(context, stream, std::move(*target));
}

}  // namespace outgate
