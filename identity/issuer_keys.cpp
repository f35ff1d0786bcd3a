#include "identity/issuer_keys.hpp"

#include "base/text.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr Duration kKeysLifetime = 1h;
// A token with an unknown key asks for a fetch, and a sandbox can make any number of those.
constexpr Duration kFetchInterval = 30s;
constexpr int kFetchBurst = 4;

}  // namespace

IssuerKeys::IssuerKeys(const VerifierSpec& verifier, const Fetch& fetch)
    : verifier_(verifier), fetch_(fetch), keys_(KeySet::parse(verifier.key_set)) {}

bool IssuerKeys::is_fresh() const {
  return !verifier_.key_set.empty() || (fetched_ && Loop::current().now() - *fetched_ < kKeysLifetime);
}

// OpenID Connect Discovery, section 4.
Task<std::optional<Url>> IssuerKeys::discover() {
  const std::string_view issuer = verifier_.issuer;
  const std::string location =
      std::string(issuer.substr(0, issuer.find_last_not_of('/') + 1)) + "/.well-known/openid-configuration";
  LookupRequest query = plain_lookup(verifier_, Url::parse(location).value());
  const LookupReply answer = co_await fetch_(std::move(query));
  const Json document = Json::parse(answer.body);
  std::optional<Url> url = Url::parse(document.at("/jwks_uri").text());
  const bool is_sound = answer.status == 200 && document.at("/issuer").text() == issuer && url &&
                        url->destination.scheme == Scheme::https &&
                        std::ranges::all_of(url->target, is_visible);
  if (!is_sound) url.reset();
  co_return url;
}

Task<> IssuerKeys::refresh() {
  last_failed_ = true;
  std::optional<Url> url = verifier_.url;
  if (!url) url = co_await discover();
  if (!url) co_return;
  LookupRequest query = plain_lookup(verifier_, *url);
  const LookupReply answer = co_await fetch_(std::move(query));
  KeySet keys = KeySet::parse(answer.body);
  if (answer.status != 200 || keys.empty()) co_return;
  keys_ = std::move(keys);
  fetched_ = Loop::current().now();
  last_failed_ = false;
}

Task<Conclusion> IssuerKeys::verify(Secret token) {
  // The claims come first, so that a token that could not pass anyway causes no fetch.
  const std::optional<Jwt> jwt = Jwt::parse(token.expose());
  const auto validity = [&] {
    return remaining_validity(jwt->claims, verifier_.audience, wall_now(), Conclusion::kMaxLifetime);
  };
  if (!jwt || jwt->claims.at("/iss").text() != verifier_.issuer || !jwt->claims.at("/exp") || !validity())
    co_return Conclusion::disproved();

  bool verified = is_fresh() && keys_.verifies(*jwt);
  if (!verified && verifier_.key_set.empty() && !(is_fresh() && keys_.knows(*jwt))) {
    const Instant now = Loop::current().now();
    if ((!refreshing_ || refreshing_->done()) &&
        paid_until_ < now + (kFetchBurst - 1) * kFetchInterval + 1s) {
      paid_until_ = std::max(paid_until_, now) + kFetchInterval;
      refreshing_.emplace(refresh(), &refreshed_);
    }
    while (refreshing_ && !refreshing_->done()) co_await refreshed_.wait();
    if (last_failed_ || !is_fresh()) co_return Conclusion();
    verified = keys_.verifies(*jwt);
  }
  const std::optional<Duration> lifetime = validity();
  Conclusion conclusion = verified && lifetime
                              ? Conclusion::proved(jwt->claims.at(verifier_.account).text(), *lifetime)
                              : Conclusion::disproved();
  if (!verified) conclusion.lifetime = kFetchInterval;  // Its key may be published by then.
  co_return conclusion;
}

}  // namespace outgate
