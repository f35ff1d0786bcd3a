#include "identity/grants.hpp"

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/file.hpp"
#include "base/json_writer.hpp"
#include "certs/x509.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;
using Kind = RenewalSpec::Kind;
using Parameters = std::vector<std::pair<std::string_view, std::string_view>>;

constexpr size_t kMaxTokenSize = 16 * kKiB;
constexpr uint64_t kLongestLife = 365ULL * 24 * 3600;

// Those that are empty are left out.
TokenRequest post(const Url& url, const Parameters& parameters, bool as_json) {
  JsonObject object;
  std::string form;
  for (const auto& [name, value] : parameters) {
    if (value.empty()) continue;
    object.text(name, value);
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, percent_encode(value));
  }
  return {.url = url,
          .type = as_json ? "application/json" : "application/x-www-form-urlencoded",
          .body = Secret(as_json ? object.done() : form)};
}

Key rsa_key(std::string_view pem) {
  Key key = parse_key(pem);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1)
    fail("its `key` is not an RSA private key in PEM, or has a passphrase");
  return key;
}

// It starts a minute ago, since clocks differ. GitHub takes none that lasts more than ten minutes.
std::string signed_jwt(JsonObject claims, std::string_view pem, std::string_view key_id) {
  const auto now = static_cast<uint64_t>(wall_now().time_since_epoch() / 1s);
  JsonObject head;
  head.text("alg", "RS256").text("typ", "JWT");
  if (!key_id.empty()) head.text("kid", key_id);
  const std::string text = base64url_encode(head.done()) + '.' +
                           base64url_encode(claims.number("iat", now - 60).number("exp", now + 480).done());
  const Key key = rsa_key(pem);
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string signature(static_cast<size_t>(EVP_PKEY_get_size(key.get())), '\0');
  size_t size = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size, data_of(text),
                     text.size()) != 1)
    fail("its key cannot sign: {}", take_openssl_error());
  return text + '.' + base64url_encode(signature);
}

TokenRequest as_app(const RenewalSpec& spec, const Secret& key, const std::string& path) {
  const std::string_view base = spec.url.target;
  return {.url = {spec.url.destination, std::string(base.substr(0, base.find_last_not_of('/') + 1)) + path},
          .authorization =
              Secret("Bearer " + signed_jwt(JsonObject().text("iss", spec.client_id), key.expose(), ""))};
}

TokenRequest app_request(const RenewalSpec& spec, const Secret& key, std::string_view installation) {
  TokenRequest request = as_app(spec, key, fmt::format("/app/installations/{}/access_tokens", installation));
  JsonObject body;
  const auto name_of = [](const std::string& whole) { return JsonObject::quote(cut(whole, "/").after); };
  if (!spec.repositories.empty()) body.raw("repositories", json_array(spec.repositories, name_of));
  if (!spec.permissions.empty()) body.raw("permissions", spec.permissions);
  request.type = "application/json";
  request.body = Secret(body.done());
  return request;
}

// RFC 7523.
TokenRequest service_account_request(const RenewalSpec& spec, const Secret& file) {
  const Json account = Json::parse(file.expose());
  if (account["client_email"].view().empty() || account["private_key"].view().empty())
    fail("its `key` is not a service account's JSON, with `client_email` and `private_key`");
  const std::optional<Url> url =
      spec.url_is_given || !account["token_uri"] ? spec.url : Url::parse(account["token_uri"].view());
  if (!url || url->destination.scheme != Scheme::https || !std::ranges::all_of(url->target, is_visible))
    fail("the `token_uri` in its key is not an https:// URL");
  JsonObject claims;
  claims.text("iss", account["client_email"].view()).text("scope", spec.scope).text("aud", url->text());
  if (!spec.subject.empty()) claims.text("sub", spec.subject);
  const std::string assertion =
      signed_jwt(claims, account["private_key"].view(), account["private_key_id"].view());
  return post(*url, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", assertion}},
              false);
}

// Only the codes of RFC 6749, 5.2, are repeated: other text could hold a secret.
Json good_answer(const LookupReply& reply) {
  Json answer = Json::parse(reply.body);
  const std::string_view code = answer["error"].view();
  const bool is_known = is_word_of(code,
                                   "invalid_request invalid_client invalid_grant unauthorized_client "
                                   "unsupported_grant_type invalid_scope");
  if (is_known && reply.status < 500) throw Rejected(fmt::format("the token endpoint said {}", code));
  if (reply.status == 400 || reply.status == 401)
    throw Rejected(fmt::format("the token endpoint answered {}", reply.status));
  if (reply.status / 100 != 2) fail("the token endpoint answered {}", reply.status);
  return answer;
}

}  // namespace

void check_lasting_secret(const RenewalSpec& spec, const Secret& secret) {
  if (secret.empty()) fail("it is empty");
  if (spec.kind == Kind::github_app) rsa_key(secret.expose());
  if (spec.kind == Kind::google_service_account) service_account_request(spec, secret);
}

TokenRequest refresh_request(const RenewalSpec& spec, const LoginFile& file, const Secret& secret) {
  return post(spec.url,
              {{"grant_type", "refresh_token"},
               {"refresh_token", file.tokens().refresh.expose()},
               {"client_id", spec.client_id.empty() ? file.own("client_id") : spec.client_id},
               {"client_secret", secret.empty() ? file.own("client_secret") : secret.expose()},
               {"scope", spec.scope}},
              spec.sends_json);
}

TokenRequest installation_request(const RenewalSpec& spec, const Secret& secret) {
  TokenRequest request =
      as_app(spec, secret, fmt::format("/repos/{}/installation", spec.repositories.front()));
  request.method = "GET";
  return request;
}

TokenRequest mint_request(const RenewalSpec& spec, const Secret& secret, std::string_view installation) {
  if (spec.kind == Kind::github_app) return app_request(spec, secret, installation);
  if (spec.kind == Kind::google_service_account) return service_account_request(spec, secret);
  Parameters parameters = {
      {"grant_type", "client_credentials"}, {"scope", spec.scope}, {"audience", spec.audience}};
  if (spec.sends_secret_in_body) {
    parameters.emplace_back("client_id", spec.client_id);
    parameters.emplace_back("client_secret", secret.expose());
  }
  TokenRequest request = post(spec.url, parameters, false);
  // RFC 6749, 2.3.1: each half is form-encoded first.
  if (!spec.sends_secret_in_body)
    request.authorization = Secret(
        "Basic " + base64_encode(percent_encode(spec.client_id) + ':' + percent_encode(secret.expose())));
  return request;
}

std::string read_installation(const LookupReply& reply) {
  if (reply.status == 404) throw Rejected("the app is not installed on that repository");
  const uint64_t id = good_answer(reply)["id"].count();
  if (id == 0) fail("the answer names no installation");
  return std::to_string(id);
}

Tokens read_tokens(const LookupReply& reply) {
  const Json answer = good_answer(reply);
  const auto token = [&](std::string_view key) {
    const std::string_view text = answer[key].view();
    return Secret(text.size() <= kMaxTokenSize && std::ranges::all_of(text, is_visible) ? std::string(text)
                                                                                        : "");
  };
  Tokens tokens{token(answer["access_token"] ? "access_token" : "token"), token("refresh_token"),
                token("id_token")};
  if (tokens.access.empty()) fail("the token endpoint's answer has no token");
  if (is_made_of(answer["scope"].view(), " :/._-")) tokens.scope = answer["scope"].view().substr(0, 4 * kKiB);
  const std::optional<double> number = answer["expires_in"].number();
  const std::optional<uint64_t> seconds =
      number ? static_cast<uint64_t>(std::clamp<double>(*number, 0, kLongestLife))
             : parse_unsigned(answer["expires_in"].view());
  tokens.expires = seconds ? wall_now() + std::chrono::seconds(std::min(*seconds, kLongestLife))
                           : parse_rfc3339(answer["expires_at"].view());
  if (!tokens.expires) tokens.expires = expiry_of(tokens.access.expose());
  return tokens;
}

}  // namespace outgate
