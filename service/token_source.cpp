#include "service/token_source.hpp"

#include "base/crypto.hpp"
#include "base/json_writer.hpp"
#include "identity/login_lock.hpp"
#include "service/api_input.hpp"
#include "service/local_http.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestMargin = 5min;
constexpr Duration kShortestPause = 1s;
constexpr Duration kLongestPause = 1min;
constexpr Duration kLifeIfUnsaid = 10min;
constexpr Duration kTimeToAnswer = 30s;
constexpr Duration kLookAtFileEvery = 250ms;
constexpr size_t kMaxAnswerSize = 256 * kKiB;
// A client renews a token that still seems young if its server has refused it. A hostile one does so at will.
constexpr int kEarlyRenewals = 5;
constexpr Duration kEarlyRenewalEvery = 20min;

uint64_t in_ms(Duration duration) {
  return static_cast<uint64_t>(std::max(duration, Duration::zero()) / 1ms);
}

Task<Refusal> exchange(TlsClient& tls, Fd socket, const TokenRequest& request, LookupReply& reply) {
  Stream stream(std::move(socket));
  Refusal failure = co_await tls.connect(stream, request.url.destination, false);
  if (failure) co_return failure;
  Fields fields = {{"Host", request.url.destination.authority()},
                   {"Accept", "application/json"},
                   {"User-Agent", "outgate"},
                   {"Connection", "close"}};
  if (!request.type.empty()) fields.push_back({"Content-Type", request.type});
  if (!request.authorization.empty())
    fields.push_back({"Authorization", std::string(request.authorization.expose())});
  Http1Wire wire(stream);
  wire.put_line({request.method, " ", request.url.target, " HTTP/1.1"});
  Framing framing;
  if (!request.body.empty()) framing = {true, request.body.expose().size()};
  wire.put_fields_and_framing(fields, framing, false);
  wire.put(request.body.expose());
  co_await stream.flush();
  bool is_whole = co_await read_local_head(stream, wire, Http1Parser::Expect::response);
  const auto keep = [&reply](std::string_view bytes) {
    return reply.body.append(bytes).size() <= kMaxAnswerSize;
  };
  const int status = wire.parser().head().status;
  if (is_whole) is_whole = co_await read_local_body(stream, wire, keep);
  if (!is_whole)
    co_return Refusal{Reason::upstream_malformed, "its answer is malformed, cut short or too long"};
  reply.status = status;
  co_return Refusal();
}

}  // namespace

TokenSource::TokenSource(const CredentialSpec& credential, Secret lasting, Channel& worker,
                         std::shared_ptr<TrustStore> roots)
    : spec_(*credential.renewal),
      lasting_(std::move(lasting)),
      worker_(worker),
      tls_(std::move(roots)),
      installation_(spec_.installation_id),
      early_renewals_from_(steady_now() - kEarlyRenewals * kEarlyRenewalEvery) {}

Task<> TokenSource::serve() {
  for (;;) {
    const std::optional<Envelope> question = co_await worker_.next();
    if (!question) co_return;
    if (sha256_hex(question->body) == spec_.login.client_secret_sha256) lasting_ = Secret(question->body);
    Envelope reply = co_await answer(question->verb == "renew");
    worker_.send(std::move(reply));
  }
}

std::optional<Duration> TokenSource::remaining() const {
  return tokens_.expires ? std::optional<Duration>(*tokens_.expires - wall_now()) : std::nullopt;
}

bool TokenSource::is_due() const {
  return !is_valid() || remaining().value_or(Duration::max()) <= std::min(kLongestMargin, life_ / 4);
}

bool TokenSource::may_renew_early() {
  if (remaining().value_or(Duration::max()) < life_ / 2) return true;
  const Instant now = steady_now();
  const Instant next =
      std::max(early_renewals_from_, now - kEarlyRenewals * kEarlyRenewalEvery) + kEarlyRenewalEvery;
  if (next <= now) early_renewals_from_ = next;
  return next <= now;
}

void TokenSource::take(Tokens tokens) {
  if (tokens.scope.empty()) tokens.scope = tokens_.scope;
  tokens_ = std::move(tokens);
  life_ = remaining().value_or(Duration::zero());
}

// True if someone else has renewed the login, or logged in again.
bool TokenSource::take_up_file() {
  const LoginFile file(spec_);
  const Tokens& held = file.tokens();
  const std::string digest = sha256_hex(fmt::format("{} {}", held.access.expose(), held.refresh.expose()));
  if (digest == file_digest_) return false;
  const bool was_known = !std::exchange(file_digest_, digest).empty();
  take(held);
  failure_ = {};
  next_try_ = {};
  return was_known;
}

Task<Envelope> TokenSource::answer(bool is_asked_for) {
  const bool is_login = spec_.kind == RenewalSpec::Kind::login;
  bool is_new = false;
  try {
    is_new = is_login && take_up_file();
  } catch (const Error&) {
    is_new = false;  // The token at hand serves until it is due, and renewing it then says what is wrong.
  }
  const bool may_try = failure_.verb.empty() || steady_now() >= next_try_;
  const bool is_wanted =
      is_due() || (is_asked_for && !is_new && (!failure_.verb.empty() || may_renew_early()));
  if (may_try && is_wanted) co_await try_to_renew();
  if (!failure_.verb.empty() && (is_asked_for || !is_valid()))
    co_return Envelope{failure_.verb, failure_.body};

  SecretValue value = tokens_.value();
  value.add_fragment(lasting_.expose());
  const Duration life = remaining().value_or(Duration(1h));
  const Duration until_due = life - std::min(kLongestMargin, life_ / 4);
  JsonObject out;
  out.raw("secret", secret_json(value)).text("scope", tokens_.scope).number("life", in_ms(life));
  out.number("ask_in", in_ms(std::min(until_due, is_login ? kLookAtFileEvery : kShortestPause)));
  co_return Envelope{"value", out.done()};
}

Task<> TokenSource::try_to_renew() {
  if (const Duration wait = next_try_ - steady_now(); wait > Duration::zero()) co_await sleep_for(wait);
  const bool is_login = spec_.kind == RenewalSpec::Kind::login;
  try {
    Task<> renewing = is_login ? renew_login() : mint();
    co_await renewing;
    failure_ = {};
  } catch (const Rejected& error) {
    failure_ = {"rejected",
                fmt::format("{}; {}", error.what(),
                            is_login ? spec_.login.how_to_log_in : "check its settings and its secret")};
  } catch (const Error& error) {
    failure_ = {"failed", error.what()};
  }
  pause_ = failure_.verb.empty() ? Duration::zero() : std::clamp(2 * pause_, kShortestPause, kLongestPause);
  next_try_ = steady_now() + std::max(pause_, kShortestPause);
}

Task<> TokenSource::renew_login() {
  LoginLock lock(spec_);
  co_await lock.acquire();
  if (take_up_file() && !is_due()) co_return;
  if (!spec_.login.client_secret_sha256.empty() && lasting_.empty())
    fail("only its own client can ask for that");
  lock.reserve();
  const LoginFile before(spec_);
  TokenRequest request = refresh_request(spec_, before, lasting_);
  const LookupReply reply = co_await call(std::move(request));
  // A client that takes no lock may have been quicker.
  if (reply.status / 100 == 4) {
    co_await sleep_for(kLookAtFileEvery);
    if (take_up_file() && is_valid()) co_return;
  }
  Tokens fresh = read_tokens(reply);
  if (fresh.refresh.empty()) fresh.refresh = before.tokens().refresh;
  if (fresh.id.empty()) fresh.id = before.tokens().id;
  // The file may have gained other keys meanwhile. If the user has logged out or in, that stands.
  std::optional<LoginFile> now;
  for (int tries = 0; tries < 10 && !now; ++tries) {
    if (tries > 0) co_await sleep_for(100ms);  // A client may be writing it in place.
    now = LoginFile::read_if_whole(spec_);
  }
  if (!now && !LoginFile::is_present(spec_)) fail("you have logged out; {}", spec_.login.how_to_log_in);
  if (now && !now->tokens().refresh.equals(before.tokens().refresh.expose()) && take_up_file()) co_return;
  lock.replace(now.value_or(before).with(fresh));
  take_up_file();
  take(std::move(fresh));
}

Task<> TokenSource::mint() {
  if (spec_.kind == RenewalSpec::Kind::github_app && installation_.empty()) {
    TokenRequest question = installation_request(spec_, lasting_);
    const LookupReply found = co_await call(std::move(question));
    installation_ = read_installation(found);
  }
  TokenRequest request = mint_request(spec_, lasting_, installation_);
  const LookupReply reply = co_await call(std::move(request));
  Tokens fresh = read_tokens(reply);
  if (!fresh.expires) fresh.expires = wall_now() + kLifeIfUnsaid;
  if (*fresh.expires <= wall_now()) fail("the new token has expired already; check this machine's clock");
  take(std::move(fresh));
}

Task<LookupReply> TokenSource::call(TokenRequest request) {
  worker_.send({"connect", request.method + ' ' + request.url.text()});
  std::optional<Envelope> lent = co_await worker_.next();
  if (!lent || lent->fds.empty()) fail("the token endpoint cannot be reached: {}", lent ? lent->body : "");
  LookupReply reply;
  std::optional<Refusal> failure =
      co_await with_timeout(kTimeToAnswer, exchange(tls_, std::move(lent->fds.front()), request, reply));
  if (!failure) failure = {Reason::upstream_timeout, "it did not answer within 30 seconds"};
  JsonObject outcome;
  outcome.number("status", static_cast<uint64_t>(reply.status)).number("received", reply.body.size());
  outcome.text("reason", name_of(failure->reason)).text("detail", failure->detail);
  worker_.send({"outcome", outcome.done()});
  if (*failure) fail("the token endpoint failed: {}", failure->detail);
  co_return reply;
}

}  // namespace outgate
