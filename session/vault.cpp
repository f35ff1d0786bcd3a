#include "session/vault.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"

namespace outgate {
namespace {

// A shorter value turns up inside ordinary text by chance.
constexpr size_t kShortestRecognisable = 6;

std::string make_placeholder() {
  return "outgate_" + random_text(40, "abcdefghijklmnopqrstuvwxyz0123456789");
}

bool reveals(std::string_view text, const Secret& secret) {
  const std::string_view value = secret.expose();
  if (value.size() < kShortestRecognisable) return text == value;
  return text.size() >= value.size() && contains_ignoring_case(text, value);
}

}  // namespace

Vault::Vault(const Policy& policy, const Secrets& secrets) : fingerprint_key_(random_bytes(32)) {
  for (const CredentialSpec& spec : policy.credentials) {
    const Secret& secret = secrets.at(spec.name);
    if (secret.empty()) fail("{}: the secret of `{}` is empty", spec.place, spec.name);
    if (std::ranges::any_of(secret.expose(), is_control)) {
      fail(
          "{}: the secret of `{}` has a line break or control character; its source must give the value "
          "alone",
          spec.place, spec.name);
    }
    entries_.push_back({spec.name, spec.placeholder.empty() ? make_placeholder() : spec.placeholder, secret});
    guard(secret);
  }
  for (const CredentialSpec& spec : policy.credentials) {
    if (is_revealed_by(spec.placeholder)) {
      fail("{}: the `placeholder` of `{}` holds a real secret; make one up", spec.place, spec.name);
    }
  }
}

void Vault::guard(const Secret& secret) {
  if (!secret.empty()) guarded_.push_back(secret);
}

bool Vault::is_revealed_by(std::string_view text) const {
  const auto in = [this](std::string_view candidate) {
    return std::ranges::any_of(guarded_, [&](const Secret& secret) { return reveals(candidate, secret); });
  };
  return in(text) || (contains(text, "%") && in(percent_decode(text)));
}

std::string Vault::mask(std::string_view text) const {
  if (!is_revealed_by(text)) return mask_known_tokens(text);
  std::string masked(text);
  for (const Secret& secret : guarded_) masked = replace_all(masked, secret.expose(), kMasked);
  // If one is still there in another spelling, nothing of the text is kept.
  return is_revealed_by(masked) ? std::string(kMasked) : mask_known_tokens(masked);
}

std::string Vault::fingerprint(std::string_view token) const {
  return to_hex(hmac_sha256(fingerprint_key_.expose(), token).substr(0, 8));
}

}  // namespace outgate
