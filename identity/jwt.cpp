#include "identity/jwt.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxKeys = 64;
constexpr size_t kCoordinateSize = 32;
constexpr double kClockSkewSeconds = 60;

using Number = Handle<BIGNUM, BN_free>;
using Parameters = Handle<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;

Number number_of(std::string_view bytes) {
  return Number(BN_bin2bn(data_of(bytes), static_cast<int>(bytes.size()), nullptr));
}
std::string bytes_at(const Json& key, std::string_view pointer) {
  return base64_decode(key.at(pointer).text()).value_or("");
}

Key build_key(const char* type, const Parameters& builder) {
  const Handle<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const Handle<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return Key(key);
}

Key read_rsa_key(const Json& jwk) {
  const Number modulus = number_of(bytes_at(jwk, "/n"));
  const Number exponent = number_of(bytes_at(jwk, "/e"));
  const Parameters builder(OSSL_PARAM_BLD_new());
  const int bits = BN_num_bits(modulus.get());
  if (bits < 2048 || bits > 8192 || BN_num_bits(exponent.get()) < 2) return nullptr;
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  return build_key("RSA", builder);
}

Key read_p256_key(const Json& jwk) {
  const std::string point = '\4' + bytes_at(jwk, "/x") + bytes_at(jwk, "/y");
  const Parameters builder(OSSL_PARAM_BLD_new());
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  return build_key("EC", builder);
}

// A JWT has the two numbers side by side; OpenSSL wants them in DER.
std::string ecdsa_to_der(std::string_view raw) {
  if (raw.size() != 2 * kCoordinateSize) return {};
  const Handle<ECDSA_SIG, ECDSA_SIG_free> signature(ECDSA_SIG_new());
  ECDSA_SIG_set0(signature.get(), number_of(raw.substr(0, kCoordinateSize)).release(),
                 number_of(raw.substr(kCoordinateSize)).release());
  std::string der(static_cast<size_t>(std::max(0, i2d_ECDSA_SIG(signature.get(), nullptr))), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(signature.get(), &out);
  return der;
}

bool verify(EVP_PKEY* key, const Jwt& token) {
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  bool ok =
      context && EVP_DigestVerifyInit(context.get(), &options,
                                      token.algorithm == "EdDSA" ? nullptr : EVP_sha256(), nullptr, key) == 1;
  if (ok && token.algorithm == "PS256") {
    ok = EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
         EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1;
  }
  const std::string signature = token.algorithm == "ES256" ? ecdsa_to_der(token.signature) : token.signature;
  ok = ok && EVP_DigestVerify(context.get(), data_of(signature), signature.size(), data_of(token.signed_part),
                              token.signed_part.size()) == 1;
  ERR_clear_error();
  return ok;
}

}  // namespace

std::optional<Jwt> Jwt::parse(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, ".");
  if (parts.size() != 3) return std::nullopt;
  const auto decode = [](std::string_view part) { return base64_decode(part).value_or(""); };
  const Json header = Json::parse(decode(parts[0]));
  Jwt jwt{header.at("/alg").text(), header.at("/kid").text(), Json::parse(decode(parts[1])),
          std::string(token.substr(0, token.rfind('.'))), decode(parts[2])};
  const bool is_known = jwt.algorithm == "RS256" || jwt.algorithm == "PS256" || jwt.algorithm == "ES256" ||
                        jwt.algorithm == "EdDSA";
  if (!is_known || header.at("/crit") || !jwt.claims.is_object() || jwt.signature.empty())
    return std::nullopt;
  return jwt;
}

KeySet KeySet::parse(std::string_view json) {
  KeySet set;
  for (const Json& jwk : Json::parse(json).at("/keys").items()) {
    const std::string type = jwk.at("/kty").text() + ' ' + jwk.at("/crv").text();
    Entry entry{jwk.at("/kid").text()};
    if (type == "RSA ") {
      entry.algorithms = {"RS256", "PS256"};
      entry.key = read_rsa_key(jwk);
    } else if (type == "EC P-256") {
      entry.algorithms = {"ES256"};
      entry.key = read_p256_key(jwk);
    } else if (type == "OKP Ed25519") {
      const std::string point = bytes_at(jwk, "/x");
      entry.algorithms = {"EdDSA"};
      entry.key.reset(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, data_of(point), point.size()));
    }
    if (const Json only = jwk.at("/alg"))
      std::erase_if(entry.algorithms, [&](const std::string& name) { return name != only.text(); });
    const bool signs = !jwk.at("/use") || jwk.at("/use").text() == "sig";
    if (entry.key && signs && !entry.algorithms.empty()) set.keys_.push_back(std::move(entry));
    if (set.keys_.size() == kMaxKeys) break;
  }
  ERR_clear_error();
  return set;
}

bool KeySet::knows(const Jwt& token) const {
  return !token.key_id.empty() && std::ranges::count(keys_, token.key_id, &Entry::id) > 0;
}

bool KeySet::verifies(const Jwt& token) const {
  return std::ranges::any_of(keys_, [&](const Entry& entry) {
    return (token.key_id.empty() || entry.id.empty() || entry.id == token.key_id) &&
           is_one_of(token.algorithm, entry.algorithms) && verify(entry.key.get(), token);
  });
}

std::optional<Duration> remaining_validity(const Json& claims, std::string_view audience, WallTime now,
                                           Duration longest) {
  using Seconds = std::chrono::duration<double>;
  const double time = Seconds(now.time_since_epoch()).count();
  const std::vector<Json> audiences = claims.at("/aud").items();
  if (!audience.empty() &&
      std::ranges::none_of(audiences, [&](const Json& given) { return given.text() == audience; }))
    return std::nullopt;
  if (const Json start = claims.at("/nbf");
      start && (!start.number() || *start.number() > time + kClockSkewSeconds))
    return std::nullopt;

  const Json expiry = claims.at("/exp");
  const double left = expiry ? expiry.number().value_or(0) - time : Seconds(longest).count();
  if (left <= 0) return std::nullopt;
  return std::chrono::duration_cast<Duration>(std::min(Seconds(left), Seconds(longest)));
}

}  // namespace outgate
