#include "identity/verifiers.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxTokenSize = 16 * kKiB;
constexpr size_t kMaxUnderWay = 256;

}  // namespace

// Null if the token would be one more than may be sent.
Verifiers::LookupPtr* Verifiers::find_entry(const VerifierSpec& verifier, const std::string& key) {
  if (verifier.kind == VerifierSpec::Kind::jwt) {
    LookupPtr* known = checked_here_.find(key);
    return known != nullptr ? known : &checked_here_.put(key, nullptr);
  }
  if (const auto known = sent_.find(key); known != sent_.end()) return &known->second;
  return sent_.size() < session_.policy()->limits.token_lookups ? &sent_[key] : nullptr;
}

Task<Conclusion> Verifiers::ask(const VerifierSpec& verifier, Token token, std::optional<Url> url) {
  if (verifier.kind == VerifierSpec::Kind::jwt) {
    IssuerKeys& keys = issuers_.try_emplace(&verifier, verifier, fetch_).first->second;
    Conclusion conclusion = co_await keys.verify(token.text);
    co_return conclusion;
  }
  const bool is_whoami = verifier.kind == VerifierSpec::Kind::whoami;
  LookupRequest query =
      is_whoami ? whoami_lookup(verifier, *url, token)
                : introspection_lookup(verifier, session_.vault().client_secret(verifier.name), token);
  const LookupReply answer = co_await fetch_(std::move(query));
  co_return is_whoami ? read_whoami(verifier, answer) : read_introspection(verifier, answer, wall_now());
}

void Verifiers::let_go_of_policy() {
  lookups_.cancel_all();
  issuers_.clear();
  for (const std::weak_ptr<Lookup>& weak : std::exchange(under_way_, {})) {
    const LookupPtr lookup = weak.lock();
    if (!lookup || lookup->conclusion) continue;
    lookup->conclusion.emplace();
    lookup->done.notify();
  }
}

Task<> Verifiers::settle(LookupPtr lookup, Task<Conclusion> work) {
  std::erase_if(under_way_, [](const std::weak_ptr<Lookup>& other) {
    return other.expired() || other.lock()->conclusion;
  });
  under_way_.push_back(lookup);
  try {
    lookup->conclusion = co_await work;
  } catch (const std::exception&) {
    lookup->conclusion.emplace();
  }
  lookup->expires = Loop::current().now() + lookup->conclusion->lifetime;
  lookup->done.notify();
}

Task<Proof> Verifiers::prove(const VerifierSpec& verifier, const Token& token, const CredentialSpec* own,
                             const Destination& destination) {
  Proof proof{.verifier = verifier.name, .digest = verifier.digest};
  const std::string_view text = token.text.expose();
  if (text.empty() || text.size() > kMaxTokenSize || token.basic.expose().size() > kMaxTokenSize)
    co_return proof;

  std::string key = verifier.name + ' ' + verifier.digest;
  std::optional<Url> url;
  if (verifier.kind != VerifierSpec::Kind::jwt) {
    url = verifier_url(verifier, *session_.policy(), destination);
    // A configured secret goes only to its own hosts, whoever is asking.
    if (own != nullptr && !own->is_bound_to(url->destination)) co_return proof;
    key += url->destination.authority() + ' ';
    if (verifier.kind == VerifierSpec::Kind::whoami)
      key.append(token.header).append(" ").append(token.basic.expose()).append(" ");
  }
  LookupPtr* entry = find_entry(verifier, key.append(text));
  if (entry == nullptr) proof.state = Proof::State::over_limit;
  if (entry == nullptr) co_return proof;

  if (!*entry || ((*entry)->conclusion && Loop::current().now() >= (*entry)->expires)) {
    if (!std::ranges::all_of(text, is_visible) && token.basic.empty()) co_return proof;
    proof.state = Proof::State::unavailable;
    if (lookups_.size() >= kMaxUnderWay) co_return proof;
    *entry = std::make_shared<Lookup>();
    lookups_.spawn(settle(*entry, ask(verifier, token, std::move(url))));
  }
  const LookupPtr lookup = *entry;
  while (!lookup->conclusion) co_await lookup->done.wait();
  proof.state = lookup->conclusion->state;
  proof.account = lookup->conclusion->account;
  co_return proof;
}

}  // namespace outgate
