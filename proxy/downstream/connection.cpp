#include "proxy/downstream/downstream.hpp"

#include <fmt/format.h>
#include <openssl/err.h>

#include <algorithm>

#include "base/text.hpp"
#include "http/http2_connection.hpp"
#include "proxy/downstream/client_hello.hpp"
#include "proxy/downstream/socks.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

// A connection that is denied is still read, so that an HTTP client can be told why. One that waits for the
// server to speak first is closed after this long.
constexpr Duration kTimeToExplain = 1s;
// On a port that is not HTTP's own, silence probably means such a protocol, and its user should not be kept
// waiting.
constexpr Duration kTimeToSpeak = 10s;

std::string tunnel_remedy(const Destination& target, std::string_view kind) {
  const std::string for_git =
      target.port != 22 ? ""
                        : fmt::format(
                              "for git, --allow 'git:{}/OWNER/REPO' carries ssh remotes over HTTPS, where "
                              "pushes are judged; ",
                              target.host.url_text());
  return fmt::format(
      R"({}to let it through uninspected, allow {{host: "{}:{}", tunnel: {}}} in a policy file)", for_git,
      target.host.url_text(), target.port, kind);
}

// Records a connection as it ends, if it was refused and no request on it has been recorded instead.
class ConnectionRecord : NonMovable {
 public:
  // `refused` is null unless the verdict on the connection was a refusal.
  ConnectionRecord(Session& session, const ConnectionInfo& info, std::unique_ptr<Crossing> refused)
      : session_(session), info_(info), crossing_(std::move(refused)) {}
  ~ConnectionRecord() {
    if (!is_denied() || info_.had_request) return;
    crossing_->aim_at(*info_.destination);
    crossing_->scheme = Scheme::opaque;
    session_.record(*crossing_);
  }

  bool is_denied() const { return crossing_ != nullptr; }

  // The first cause stands.
  void deny(Refusal refusal, bool routine = false) {
    if (is_denied()) return;
    crossing_ = std::make_unique<Crossing>(
        Crossing{.kind = CrossingKind::tunnel, .refusal = std::move(refusal), .routine = routine});
  }

  // It speaks neither HTTP nor TLS, so no short-form rule would help it.
  void suggest_tunnel() {
    if (is_denied() && std::exchange(crossing_->unlisted, false))
      crossing_->refusal.remedy = tunnel_remedy(*info_.destination, "tcp");
  }

 private:
  Session& session_;
  const ConnectionInfo& info_;
  std::unique_ptr<Crossing> crossing_;
};

// All that an inspected connection keeps of its verdict. It may stay open for long, and should be small
// meanwhile.
struct Opening {
  std::unique_ptr<Crossing> refused;
  bool prefers_http1 = false;
};

bool may_start_request(std::string_view bytes) {
  const Halves first = cut(bytes, " ");
  const auto fits = [&](std::string_view method) {
    return first.found ? method == first.before : method.starts_with(first.before);
  };
  return fits("PRI") || std::ranges::any_of(known_methods(), fits);
}

Refusal handshake_refusal(const Stream& stream, const Destination& target, bool certificate_sent) {
  const char* cause = ERR_reason_error_string(stream.tls_error());
  const std::string_view text = cause != nullptr ? cause : "it was not finished";
  if (certificate_sent) {
    return {Reason::certificate_rejected,
            fmt::format("the client gave up after seeing Outgate's certificate ({})", text),
            "it pins certificates, or ignores $SSL_CERT_FILE; " + tunnel_remedy(target, "tls")};
  }
  return {Reason::malformed_request,
          fmt::format("its TLS handshake is malformed or not supported ({})", text)};
}

// HTTP/2 in the clear is known by its first word, which is no method of HTTP/1.
Task<bool> speaks_http2(Context& context, Stream& stream) {
  if (stream.tls() != nullptr) co_return agreed_on_http2(stream);
  const std::string_view word = kHttp2Preface.substr(0, 4);
  if (word.starts_with(stream.input().view()))
    co_await with_timeout(std::min(kHeadTime, context.idle()), stream.fill_to(word.size()));
  co_return stream.input().view().starts_with(word);
}

Task<bool> await_first_bytes(Context& context, Stream& stream, const Destination& target,
                             ConnectionRecord& record) {
  const bool is_web = target.port == default_port(Scheme::http) || target.port == default_port(Scheme::https);
  const Duration limit = record.is_denied() ? kTimeToExplain
                         : is_web           ? context.idle()
                                            : std::min(kTimeToSpeak, context.idle());
  const std::optional<bool> spoke = co_await with_timeout(limit, stream.fill_to(1));
  if (spoke == true) co_return true;
  if (!is_web) record.suggest_tunnel();
  // Browsers and port checks open connections that they never use.
  record.deny({Reason::protocol_not_allowed, "the client sent nothing, and its rule carries only HTTP",
               tunnel_remedy(target, "tcp")},
              is_web || spoke.has_value());
  co_return false;
}

Task<bool> intercept_tls(Context& context, Stream& stream, ConnectionInfo& info, ConnectionRecord& record,
                         bool prefers_http1) {
  const Destination& target = *info.destination;
  const std::optional<TlsServer::Accepted> tls = co_await with_timeout(
      std::min(kHandshakeTime, context.idle()), context.tls.accept(stream, target.host, prefers_http1));
  // A client that objects to something says so in an alert. One that just leaves no longer needs the
  // connection.
  const unsigned long error = stream.tls_error();
  if (tls && !tls->ok && tls->certificate_sent &&
      (error == 0 || ERR_GET_LIB(error) == ERR_LIB_SYS ||
       ERR_GET_REASON(error) == SSL_R_UNEXPECTED_EOF_WHILE_READING))
    record.deny({Reason::not_judged, "the client left during its TLS handshake"}, true);
  if (!tls || !tls->ok) {
    record.deny(handshake_refusal(stream, target, tls && tls->certificate_sent));
    co_return false;
  }
  info.server_name = tls->server_name;
  if (tls->server_name && *tls->server_name != target.host) {
    record.deny({Reason::host_mismatch, "its TLS server name is " + tls->server_name->text()});
  }
  co_return true;
}

// Finds out what the client speaks. A port implies nothing, and neither does CONNECT.
Task<> inspect(Context& context, Stream& stream, const Destination& target, Opening opening) {
  OpenConnection open{{}, target, stream.socket()};
  if (!target.host.is_internal()) context.open_connections.push_back(open);
  ConnectionInfo info;
  info.destination = target;
  ConnectionRecord record(context.session, info, std::move(opening.refused));
  bool ready = co_await await_first_bytes(context, stream, *info.destination, record);
  if (!ready) co_return;

  const bool is_tls = stream.input().view().front() == kTlsHandshakeRecord;
  info.destination->scheme = is_tls ? Scheme::https : Scheme::http;
  if (is_tls) {
    ready = co_await intercept_tls(context, stream, info, record, opening.prefers_http1);
  } else if (record.is_denied() && !may_start_request(stream.input().view())) {
    record.suggest_tunnel();
    ready = false;
  }
  if (!ready) co_return;

  const bool is_http2 = co_await speaks_http2(context, stream);
  if (is_http2) {
    co_await serve_http2(stream, RequestHandler(context, info));
  } else {
    co_await serve_http1(stream, RequestHandler(context, info), nullptr);
  }
}

// Under `unlisted: ask`, a client that speaks neither HTTP nor TLS is asked about as a tunnel.
Task<> inspect_or_tunnel(Context& context, Stream& stream, const Destination& target, Opening opening) {
  const std::optional<bool> spoke = co_await with_timeout(kTimeToExplain, stream.fill_to(1));
  const std::string_view first = stream.input().view();
  if (!spoke || (*spoke && first.front() != kTlsHandshakeRecord && !may_start_request(first))) {
    co_await serve_tunnel(context, stream, target, Tunnel::tcp);
  } else {
    co_await inspect(context, stream, target, std::move(opening));
  }
}

// Every way in leads here. `target` must outlive the task.
Task<> serve_target(Context& context, Stream& stream, const Destination& target) {
  Opening opening;
  const Decision decision =
      target.host.is_internal() ? Decision() : evaluate_connection(*context.session.policy(), target);
  if (decision.tunnel() != Tunnel::none) return serve_tunnel(context, stream, target, decision.tunnel());
  if (!decision.allowed()) {
    opening.refused = std::make_unique<Crossing>(Crossing{.kind = CrossingKind::tunnel});
    apply_decision(decision, *opening.refused);
  }
  opening.prefers_http1 = std::ranges::any_of(
      decision.rules, [](const Rule* rule) { return rule->has_kind(&RuleKind::prefers_http1); });
  if (decision.is_opened_by_asking() &&
      evaluate_opaque(*context.session.policy(), target).tunnel() != Tunnel::none)
    return inspect_or_tunnel(context, stream, target, std::move(opening));
  return inspect(context, stream, target, std::move(opening));
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<> serve_captured(Context& context, Fd socket, Destination target) {
  Stream stream(std::move(socket));
  co_await serve_target(context, stream, target);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<> serve_explicit(Context& context, Fd socket, Secret password) {
  Stream stream(std::move(socket));
  const std::optional<bool> spoke =
      co_await with_timeout(password.empty() ? context.idle() : kHandshakeTime, stream.fill_to(1));
  if (spoke != true) co_return;

  ConnectionInfo info;
  info.password = password;
  std::optional<Destination> target;
  const bool is_http2 = co_await speaks_http2(context, stream);
  if (is_http2) {
    co_await serve_http2(stream, RequestHandler(context, info));
  } else if (stream.input().view().front() == kSocksVersion) {
    target = co_await accept_socks(context, stream, info.password);
  } else {
    co_await serve_http1(stream, RequestHandler(context, info), &target);
  }
  if (!target) co_return;
  const std::optional<bool> accepted = co_await with_timeout(context.idle(), stream.flush());
  if (accepted == true) co_await serve_target(context, stream, *target);
}

}  // namespace outgate
