#include "identity/lookups.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "identity/jwt.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxAccountLength = 256;

constexpr std::string_view kForm = "application/x-www-form-urlencoded";

}  // namespace

void LookupRequest::post(std::string_view type, std::string content) {
  request.method = "POST";
  request.fields.push_back({"Content-Type", std::string(type)});
  request.framing = {!content.empty(), content.size()};
  body = std::move(content);
}

Conclusion Conclusion::proved(std::string account, Duration lifetime) {
  if (account.empty() || account.size() > kMaxAccountLength || std::ranges::any_of(account, is_control))
    return disproved();
  return {Proof::State::proved, std::move(account), lifetime};
}

LookupRequest plain_lookup(const VerifierSpec& verifier, const Url& url) {
  return {&verifier,
          url.destination,
          {.method = "GET",
           .target = url.target,
           .fields = {{"Accept", "application/json"}, {"User-Agent", "outgate"}}}};
}

Url verifier_url(const VerifierSpec& verifier, const Policy& policy, const Destination& destination) {
  const Provider* provider = verifier.provider;
  if (provider == nullptr || provider->whoami.own_host_path.empty()) return verifier.url.value();
  const bool is_self_hosted = !provider->serves(destination.host) &&
                              std::ranges::any_of(policy.credentials, [&](const CredentialSpec& spec) {
                                return spec.provider == provider && spec.is_bound_to(destination);
                              });
  if (verifier.url && !is_self_hosted) return *verifier.url;
  const uint16_t port = destination.scheme == Scheme::https ? destination.port : default_port(Scheme::https);
  return {{Scheme::https, destination.host, port}, std::string(provider->whoami.own_host_path)};
}

// The token is shown as it was presented, so that the service reads it as it would have read the request.
LookupRequest whoami_lookup(const VerifierSpec& verifier, const Url& url, const Token& token) {
  LookupRequest query = plain_lookup(verifier, url);
  query.token = token.text;
  Fields& fields = query.request.fields;
  if (!token.basic.empty()) {
    fields.push_back({"Authorization", "Basic " + std::string(token.basic.expose())});
  } else if (token.header.empty()) {
    fields.push_back({"Authorization", "Bearer " + std::string(token.text.expose())});
  } else {
    fields.push_back({replace_all(token.header, "_", "-"), std::string(token.text.expose())});
  }
  query.head_bytes =
      token.basic.empty() ? token.header.size() + token.text.expose().size() : token.basic.expose().size();
  if (verifier.provider == nullptr) return query;
  if (const Halves extra = cut(verifier.provider->whoami.extra_header, ": "); extra.found) {
    fields.push_back({std::string(extra.before), std::string(extra.after)});
  }
  if (verifier.provider->whoami.method == "POST") query.post(kForm, "");
  return query;
}

// 403 and 429 are how services say "slow down", so they show nothing about the token.
Conclusion read_whoami(const VerifierSpec& verifier, const LookupReply& answer) {
  if (answer.status == 400 || answer.status == 401) return Conclusion::disproved();
  if (answer.status != 200) return {};
  static const Provider::WhoAmI kPlain;
  const Provider::WhoAmI& details = verifier.provider != nullptr ? verifier.provider->whoami : kPlain;
  const Json document = Json::parse(answer.body);
  if (!details.valid_if.empty() && document.at(details.valid_if).boolean() == false)
    return Conclusion::disproved();
  const std::string account = verifier.account.starts_with('/')
                                  ? document.at(verifier.account).text()
                                  : std::string(field_value(answer.fields, verifier.account));
  if (account.empty()) return {};
  return Conclusion::proved(details.ignores_case ? lower(account) : account, Conclusion::kMaxLifetime);
}

LookupRequest introspection_lookup(const VerifierSpec& verifier, const Secret& client_secret,
                                   const Token& token) {
  LookupRequest query = plain_lookup(verifier, verifier.url.value());
  query.token = token.text;
  // RFC 6749, 2.3.1: each half is form-encoded first.
  const Secret pair(percent_encode(verifier.client_id) + ':' + percent_encode(client_secret.expose()));
  query.request.fields.push_back({"Authorization", "Basic " + base64_encode(pair.expose())});
  query.post(kForm, "token=" + percent_encode(token.text.expose()));
  return query;
}

Conclusion read_introspection(const VerifierSpec& verifier, const LookupReply& answer, WallTime now) {
  const Json document = Json::parse(answer.body);
  const std::optional<bool> active = document.at("/active").boolean();
  if (answer.status != 200 || !active) return {};
  const std::optional<Duration> lifetime =
      remaining_validity(document, verifier.audience, now, Conclusion::kMaxLifetime);
  return *active && lifetime ? Conclusion::proved(document.at(verifier.account).text(), *lifetime)
                             : Conclusion::disproved();
}

}  // namespace outgate
