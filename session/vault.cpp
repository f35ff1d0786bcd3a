#include "session/vault.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"

namespace outgate {
namespace {

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr size_t kLeastRandom = 16;
constexpr size_t kEarlierValues = 3;
constexpr size_t kEarlierRenewedValues =
    32;  // A sandbox can ask for renewals, and old tokens may still work.
constexpr size_t kMaxEver = 1024;

// As long as the secret where that leaves enough of it random, so that scrubbing a reply keeps its length.
std::string make_placeholder(const CredentialSpec& spec, std::string_view secret) {
  static const Provider kGeneric{.prefixes = "outgate_"};
  const Provider& provider = spec.provider != nullptr ? *spec.provider : kGeneric;
  const std::vector<std::string_view> prefixes = split(provider.prefixes, " ");
  if (provider.signs)
    return std::string(prefixes.front()) +
           random_text(provider.random_length, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");
  const auto own =
      std::ranges::find_if(prefixes, [&](std::string_view prefix) { return secret.starts_with(prefix); });
  const std::string prefix(own != prefixes.end() ? *own : prefixes.front());
  const bool fits = secret.size() >= prefix.size() + kLeastRandom;
  return prefix + random_text(fits ? secret.size() - prefix.size() : provider.random_length, kLetters);
}

// It follows from the placeholder, so that fixing that fixes both.
std::string make_signing_key(const std::string& placeholder, size_t length) {
  std::string key = sha256_hex(placeholder);
  key.resize(std::max(length, Vault::kShortestRecognisable), 'x');
  return key;
}

// With percent escapes; and the characters that it alone decides in Base64, wherever it starts in the encoded
// text.
std::vector<Secret> other_encodings(std::string_view secret) {
  std::vector<Secret> encodings;
  if (const std::string escaped = percent_encode(secret); escaped != secret) encodings.emplace_back(escaped);
  for (size_t before = 0; before < 3 && secret.size() >= Vault::kShortestRecognisable; ++before) {
    const Secret encoded(base64_encode(std::string(before, ' ').append(secret)));
    const size_t first = (before * 8 + 5) / 6;
    encodings.emplace_back(
        std::string(encoded.expose().substr(first, (before + secret.size()) * 8 / 6 - first)));
  }
  return encodings;
}

bool reveals(std::string_view text, const Secret& secret) {
  const std::string_view value = secret.expose();
  if (value.size() < Vault::kShortestRecognisable) return text == value;
  return text.size() >= value.size() && contains_ignoring_case(text, value);
}

}  // namespace

void SecretValue::add_fragment(std::string_view whole) {
  // A key in PEM is never sent, so it cannot be echoed.
  if (whole.empty() || std::ranges::any_of(whole, is_control) || whole.starts_with('{')) return;
  fragments.emplace_back(std::string(whole.substr(whole.size() < 2 * kLeastRandom ? 0 : whole.size() / 2)));
}

std::string refresh_placeholder_for(std::string_view placeholder) {
  return "outgate_refresh_" + sha256_hex(placeholder).substr(0, 32);
}

void SecretValue::check() const {
  if (secret.empty()) fail("it is empty");
  for (const std::string_view part : {secret.expose(), session_token.expose(), std::string_view(key_id)}) {
    if (std::ranges::any_of(part, is_control))
      fail("it has a line break or control character; its source must give the value alone");
  }
}

Vault::Vault(const Policy& policy, const Secrets& secrets) : fingerprint_key_(random_bytes(32)) {
  adopt(policy, secrets);
}

void Vault::adopt(const Policy& policy, const Secrets& secrets) {
  Vault next = *this;
  for (Entry& entry : next.entries_) entry.is_retired = policy.credential(entry.name) == nullptr;
  for (const CredentialSpec& spec : policy.credentials) {
    auto entry = std::ranges::find(next.entries_, spec.name, &Entry::name);
    if (entry == next.entries_.end()) entry = next.entries_.insert(entry, {spec.name});
    const auto given = secrets.credentials.find(spec.name);
    const std::string_view secret =
        (given != secrets.credentials.end() ? given->second : entry->value).secret.expose();
    if (!spec.placeholder.empty()) entry->placeholder = spec.placeholder;
    if (entry->placeholder.empty() && given != secrets.credentials.end())
      entry->placeholder = given->second.placeholder;
    if (entry->placeholder.empty()) entry->placeholder = make_placeholder(spec, secret);
    entry->is_renewed = spec.renewal.has_value();
    if (!spec.signs() || entry->signing_key.empty())
      entry->signing_key = spec.signs() ? make_signing_key(entry->placeholder, secret.size()) : "";
    if (given != secrets.credentials.end()) next.replace(spec.name, given->second);
  }
  for (Entry& entry : next.entries_) {
    if (entry.is_retired) next.replace(entry.name, {});
  }
  SecretValue lasting;
  for (const auto& [name, secret] : secrets.lasting) lasting.add_fragment(secret.expose());
  next.guarded_.insert(next.guarded_.end(), lasting.fragments.begin(), lasting.fragments.end());
  for (const auto& [name, secret] : secrets.verifiers) next.client_secrets_[name] = secret;
  for (const VerifierSpec& spec : policy.verifiers) {
    if (spec.client_secret && !next.client_secrets_.contains(spec.name))
      fail("{}: `secrets` lacks the client secret of `{}`", spec.location, spec.name);
  }
  if (next.entries_.size() + next.client_secrets_.size() > kMaxEver)
    fail("a session can have had {} credentials and verifiers at most", kMaxEver);
  next.list_substitutions();
  for (const CredentialSpec& spec : policy.credentials) {
    if (next.is_revealed_by(spec.placeholder))
      fail("{}: the `placeholder` of `{}` holds a real secret; make one up", spec.location, spec.name);
  }
  *this = std::move(next);
}

const Vault::Entry& Vault::entry(std::string_view name) const {
  return *std::ranges::find(entries_, name, &Entry::name);
}

bool Vault::replace(std::string_view name, const SecretValue& value) {
  Entry& entry = *std::ranges::find(entries_, name, &Entry::name);
  if (!value.secret.empty() && !entry.signing_key.empty() && value.key_id.empty())
    fail("`{}` signs, so its secret is an object with AccessKeyId and SecretAccessKey", name);
  if (entry.value.secret.equals(value.secret.expose()) &&
      entry.value.session_token.equals(value.session_token.expose()))
    return false;
  const std::string variable = entry.value.variable.empty() ? value.variable : entry.value.variable;
  if (!entry.is_revoked()) {
    if (entry.earlier.size() >= (entry.is_renewed ? kEarlierRenewedValues : kEarlierValues))
      entry.earlier.erase(entry.earlier.begin());
    entry.earlier.push_back(entry.value);
  }
  entry.value = value;
  entry.value.variable = variable;  // The sandbox has its placeholder there.
  list_substitutions();
  return true;
}

void Vault::guard(const Secret& secret) {
  guarded_.push_back(secret);
  list_substitutions();
}

void Vault::expect_other_encodings() {
  if (!std::exchange(has_other_encodings_, true)) list_substitutions();
}

void Vault::list_substitutions() {
  Substitutions all;
  const auto add = [&](const Secret& secret, const std::string& shown) {
    if (!secret.empty())
      all.push_back({secret, shown.empty() ? std::string(secret.expose().size(), '*') : shown});
  };
  for (const Entry& entry : entries_) {
    const auto add_value = [&](const SecretValue& value) {
      add(value.secret, entry.signing_key.empty() ? entry.placeholder : entry.signing_key);
      add(value.session_token, "");
      for (const Secret& fragment : value.fragments) {
        if (std::ranges::none_of(all,
                                 [&](const Substitution& one) { return one.real.equals(fragment.expose()); }))
          add(fragment, "");
      }
    };
    add_value(entry.value);
    std::ranges::for_each(entry.earlier, add_value);
  }
  for (const auto& [name, secret] : client_secrets_) add(secret, "");
  for (const Secret& secret : guarded_) add(secret, "");
  // A client secret leaves only in a Basic pair, with each half in percent escapes.
  for (const auto& [name, secret] : client_secrets_) add(Secret(percent_encode(secret.expose())), "");
  for (size_t i = has_other_encodings_ || !client_secrets_.empty() ? all.size() : 0; i > 0; --i) {
    for (const Secret& encoding : other_encodings(all[i - 1].real.expose())) add(encoding, "");
  }
  substitutions_ = std::make_shared<const Substitutions>(std::move(all));
}

bool Vault::is_revealed_by(std::string_view text) const {
  const auto in = [this](std::string_view candidate) {
    return std::ranges::any_of(*substitutions_,
                               [&](const Substitution& hidden) { return reveals(candidate, hidden.real); });
  };
  return in(text) || (contains(text, "%") && in(percent_decode(text)));
}

std::string Vault::mask(std::string_view text) const {
  if (!is_revealed_by(text)) return mask_known_tokens(text);
  std::string masked(text);
  for (const Substitution& hidden : *substitutions_)
    masked = replace_all(masked, hidden.real.expose(), kMasked);
  // If one is still there in another spelling, nothing of the text is kept.
  return is_revealed_by(masked) ? std::string(kMasked) : mask_known_tokens(masked);
}

std::string Vault::fingerprint(std::string_view token) const {
  return to_hex(hmac_sha256(fingerprint_key_.expose(), token).substr(0, 8));
}

}  // namespace outgate
