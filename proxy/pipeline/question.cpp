#include "proxy/pipeline/question.hpp"

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "policy/evaluate/hints.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxBodyShown = 2 * kKiB;
constexpr size_t kMaxMasked = 128 * kKiB;  // Beyond the end of any secret that starts in what is shown.

// These differ when a client tries again, or say only who acts, which is bound by itself.
bool is_passing(const std::string& name) {
  return is_word_of(
      name,
      "authorization cookie content-length date expect idempotency-key traceparent tracestate x-amz-date "
      "x-amzn-trace-id x-client-request-id x-request-id amz-sdk-invocation-id amz-sdk-request "
      "x-stainless-retry-count");
}

}  // namespace

Question::Question(const Session& session, const Policy& policy, const Destination& destination,
                   const Request* request, const Decision& decision, Crossing crossing)
    : crossing_(std::move(crossing)), held_by_(decision.asks->location) {
  const std::string site = request != nullptr
                               ? Url{destination, ""}.text()
                               : fmt::format("tcp://{}:{}", destination.host.url_text(), destination.port);
  const std::string target = request != nullptr ? request->target : "";
  if (!decision.downloads.empty()) {
    crossing_.package = decision.downloads.front().note();
    crossing_.operation =
        fmt::format("download {} {}", crossing_.package->ecosystem, crossing_.package->name);
  } else if (request != nullptr && request->upgrade == kWebSocket) {
    crossing_.operation = "websocket";
  }
  // All of one package is one matter, wherever its files are kept.
  JsonObject parts;
  parts.text("account", account())
      .text("operation", crossing_.operation)
      .text("receiver", crossing_.receiver);
  if (crossing_.package) parts.text("registry", crossing_.package->registry);
  JsonObject place;
  place.text("site", site)
      .text("method", crossing_.method)
      .text("path", request != nullptr ? request->path() : "");
  if (!crossing_.package || crossing_.package->name.empty()) parts.add_all(place);
  scope = sha256_hex(parts.done());
  for (const Field& field : request != nullptr ? request->fields : Fields()) {
    const std::string name = lower(field.name);
    if (is_passing(name) || (name == "sec-websocket-key" && request->upgrade == kWebSocket)) continue;
    place.text(name, field.value);
    if (!is_word_of(name, "accept accept-encoding user-agent"))
      headers_ += fmt::format("{}{}: {}", headers_.empty() ? "" : "; ", name, field.value);
  }
  headers_ = printable(session.vault().mask(headers_), kMaxBodyShown);
  always_binds_body = decision.is_unnamed || decision.operation.size() >= kMaxOperationNameLength;
  identity = sha256_hex(scope + place.text("target", target).done());

  if (always_binds_body) scope = identity;

  session.mask(crossing_);
  url_ = session.vault().mask(site + target);
  rule_ = rule_for_held(policy, destination, request, decision);
  if (session.vault().mask(rule_) != rule_) rule_.clear();
}

void Question::add_body(const Session& session, std::string_view sent, std::string_view plain,
                        uint64_t size) {
  body_sha256_ = sha256_hex(sent);
  body_bytes_ = size;
  body_start_ = session.vault().mask(plain.substr(0, kMaxMasked)).substr(0, kMaxBodyShown);
  identity += body_sha256_;
  if (always_binds_body) scope = identity;
}

std::string Question::account() const {
  if (!crossing_.identity) return "unseen";
  const Identity& who = *crossing_.identity;
  return who.kind == Identity::Kind::anonymous ? "anonymous"
         : who.kind == Identity::Kind::foreign ? "foreign:" + who.fingerprint
         : who.account.empty()                 ? who.name
                                               : who.name + ':' + who.account;
}

JsonObject Question::described() const {
  return JsonObject()
      .text("method", crossing_.kind == CrossingKind::tunnel ? "CONNECT" : crossing_.method)
      .text("url", url_)
      .text("account", account())
      .text("operation", crossing_.operation)
      .text("receiver", crossing_.receiver)
      .number("body_bytes", body_bytes_)
      .text("body_start", printable(body_start_, 4 * kMaxBodyShown))
      .text("headers", headers_)
      .text("rule", rule_)
      .text("held_by", held_by_);
}

LookupRequest Question::for_decider(const VerifierSpec& decider, const Session& session) const {
  JsonObject input;
  input.text("session", session.name())
      .raw("labels", session.journal().labels())
      .text("method", crossing_.kind == CrossingKind::tunnel ? "CONNECT" : crossing_.method)
      .text("host", crossing_.host)
      .number("port", crossing_.port)
      .text("path", crossing_.path)
      .text("account", account())
      .text("operation", crossing_.operation)
      .text("receiver", crossing_.receiver.empty() ? crossing_.host : crossing_.receiver)
      .number("body_bytes", body_bytes_);
  LookupRequest query = plain_lookup(decider, *decider.url);
  query.post("application/json", JsonObject().raw("input", input.done()).done());
  query.is_to_decider = true;
  return query;
}

std::string Question::one_line(std::string_view session, std::string_view id) const {
  const auto plain = [](std::string_view text) { return percent_encode(text.substr(0, 200), " /:@,=+"); };
  return fmt::format("Session {} asks: {} {}{} as {}, id {}", session,
                     crossing_.kind == CrossingKind::tunnel ? "CONNECT" : plain(crossing_.method),
                     plain(cut(url_, "?").before),
                     crossing_.operation.empty() ? "" : ", " + plain(crossing_.operation), plain(account()),
                     id);
}

}  // namespace outgate
