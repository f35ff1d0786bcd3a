#include "identity/request_credentials.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"

namespace outgate {
namespace {

using Kind = Slot::Kind;

constexpr ptrdiff_t kMaxCredentials = 32;

std::string_view cookie_value(std::string_view cookie) {
  const Halves halves = cut(cookie, "=");
  return trim(halves.found ? halves.after : cookie, " \t\"");
}

}  // namespace

RequestCredentials::RequestCredentials(const Request& request, std::string_view body,
                                       const Destination& destination, Session& session, Providers providers)
    : destination_(destination),
      session_(session),
      slots_(find_slots(request, body, destination, *session.policy(), providers)),
      writer_(request, body, destination, *session.policy(), session.vault(), providers),
      is_read_(request.method == "GET" || request.method == "HEAD") {
  const auto is_credential = [](const Slot& slot) {
    return slot.kind != Kind::cookie && slot.kind != Kind::scheme;
  };
  who_.has_too_many =
      slots_.size() > kMaxSlots || std::ranges::count_if(slots_, is_credential) > kMaxCredentials;
  if (who_.has_too_many) return;

  who_.redirected = session.issued().find_download(destination, request.target);
  const Issued::Redirect* redirect = session.issued().find_redirect(destination, request);
  if (redirect != nullptr) who_.sent_here_by = redirect->rules;
  for (const Slot& slot : slots_) {
    if (signer_ == nullptr && slot.kind == Kind::key_id) signer_ = recognise_key_id(slot.token);
  }
  for (const Slot& slot : slots_) {
    // A signature in a URL that a reply handed out stands for whoever got that reply.
    const bool was_handed_out = redirect != nullptr && recognise(slot.token) == nullptr &&
                                (slot.part == RequestPart::query ||
                                 (slot.part == RequestPart::field &&
                                  is_one_of(sha256_hex(request.fields[slot.field].value), redirect->fields)));
    const Issued::Owners* owners = was_handed_out ? &redirect->owners : nullptr;
    if (owners == nullptr && slot.part == RequestPart::query && recognise(slot.token) == nullptr)
      owners = session.issued().find_signature(destination, request, slot.token);
    if (!inherit(owners)) classify(slot, request);
  }
  if (redirect != nullptr && redirect->is_capability && who_.all.empty()) inherit(&redirect->owners);
  count_before_cookies_ = who_.all.size();
  inherit(&cookie_owners_);
  for (Cookie& cookie : cookies_) {
    if (cookie.suits_anonymous_write && who_.all.empty()) cookie.standing = Cookie::Standing::anonymous;
  }
  // With another credential to open the door, a server could store the guessed one as data.
  const auto sent = std::ranges::count_if(slots_, is_credential) +
                    std::ranges::count_if(cookies_, [](const Cookie& cookie) {
                      return cookie.standing != Cookie::Standing::unknown;
                    });
  if (writer_.has_guessed() && !is_read_ && sent > 1) who_.has_stray_placeholder = true;
}

// Two credentials can have one secret. Then the one that is bound to the destination is meant.
const Vault::Entry* RequestCredentials::recognise(std::string_view token) const {
  const Vault::Entry* found = nullptr;
  for (const Vault::Entry& entry : session_.vault().entries()) {
    if (entry.is_retired || !entry.signing_key.empty()) continue;  // One that signs never sends its secret.
    if (token == entry.placeholder) return &entry;
    if (!entry.is_revoked() && entry.value.secret.equals(token) &&
        (found == nullptr || session_.policy()->credential(entry.name)->is_bound_to(destination_))) {
      found = &entry;
    }
  }
  return found;
}

void RequestCredentials::add_own(const Vault::Entry& entry, std::string_view token, const Slot& slot,
                                 std::string header) {
  add_principal(&entry, {entry.value.secret, std::move(header)});
  if (token == entry.placeholder && !writer_.covers(slot.part, slot.field, slot.offset))
    who_.has_stray_placeholder = true;
}

void RequestCredentials::add_principal(const Vault::Entry* own, Token token) {
  const std::string_view name = own != nullptr ? std::string_view(own->name) : "";
  for (size_t i = 0; i < tokens_.size(); ++i) {
    const Principal& known = who_.all[i];
    if (!known.inherited && known.credential == name &&
        (own != nullptr ||
         (tokens_[i].text.equals(token.text.expose()) && tokens_[i].basic.equals(token.basic.expose()))))
      return;
  }

  who_.all.push_back({std::string(name)});
  tokens_.push_back(std::move(token));
}

// What was earned anonymously is good only for reading.
bool RequestCredentials::inherit(const Issued::Owners* owners) {
  if (owners == nullptr || (owners->empty() && !is_read_)) return false;
  for (Principal principal : *owners) {
    principal.inherited = true;
    principal.restrict_to(*session_.policy());
    if (is_one_of(principal, who_.all)) continue;
    who_.all.push_back(std::move(principal));
    tokens_.emplace_back();
  }
  return true;
}

void RequestCredentials::classify(const Slot& slot, const Request& request) {
  if (slot.kind == Kind::signature && signer_ != nullptr) return;  // It will be replaced.
  if (slot.kind == Kind::cookie) return classify_cookie(slot);
  if (slot.kind == Kind::key_id && signer_ != nullptr && recognise_key_id(slot.token) == signer_)
    return add_principal(signer_, {});
  if (slot.kind == Kind::scheme) {
    // `Bearer` is a scheme. `sk-stranger`, `Bearer,key` and `token=key` are somewhere to hide a second key.
    const auto is_plain = [](char c) { return is_alphanumeric(c) || c == '-'; };
    if (is_token_shaped(slot.token) || !std::ranges::all_of(slot.token, is_plain))
      add_principal(nullptr, {Secret(slot.token)});
    return;
  }

  std::string header = slot.part == RequestPart::field ? lower(request.fields[slot.field].name) : "";
  if (header == "authorization" || header == "sec-websocket-protocol") header.clear();
  if (const Vault::Entry* entry = recognise(slot.token)) {
    // On the credential's own host, another credential's header is no slot, and the placeholder is ordinary
    // text.
    if (slot.kind == Kind::lookalike ||
        (slot.kind == Kind::header_elsewhere &&
         session_.policy()->credential(entry->name)->is_bound_to(destination_)))
      return;
    add_own(*entry, slot.token, slot, std::move(header));
  } else if (slot.kind == Kind::basic) {
    classify_basic(slot);
  } else if (slot.kind != Kind::header_elsewhere &&
             !inherit(session_.issued().find_token(destination_, slot.token))) {
    add_principal(nullptr, {Secret(slot.token), std::move(header)});
  }
}

// A pair is one credential, in either half. The other half is a second one only if it looks like a token.
void RequestCredentials::classify_basic(const Slot& slot) {
  const std::string pair = base64_decode(slot.token).value_or("");
  const Halves halves = cut(pair, ":");
  if (!halves.found) return add_principal(nullptr, {Secret(slot.token)});
  const std::array<std::string_view, 2> parts = {halves.before, halves.after};
  const std::array<const Vault::Entry*, 2> own = {recognise(parts[0]), recognise(parts[1])};

  std::array<bool, 2> known{};
  for (size_t i = 0; i < 2; ++i)
    known[i] = own[i] != nullptr || inherit(session_.issued().find_token(destination_, parts[i]));
  if (!known[0] && !known[1]) {
    const size_t main = is_token_shaped(parts[0]) && !is_token_shaped(parts[1]) ? 0 : 1;
    add_principal(nullptr, {Secret(std::string(parts[main])), "", Secret(slot.token)});
    known[main] = true;
  }
  for (size_t i = 0; i < 2; ++i) {
    if (own[i] != nullptr) add_own(*own[i], parts[i], slot);
    if (!known[i] && is_token_shaped(parts[i])) add_principal(nullptr, {Secret(std::string(parts[i]))});
  }
}

void RequestCredentials::classify_cookie(const Slot& slot) {
  Cookie& cookie = cookies_.emplace_back(Cookie{slot.token});
  const Vault::Entry* entry = recognise(cookie_value(slot.token));
  if (entry != nullptr && is_token(cut(slot.token, "=").before) && contains(slot.token, "=")) {
    cookie.standing = Cookie::Standing::own;
    add_own(*entry, cookie_value(slot.token), slot);
  } else if (const Issued::Cookie* issued = session_.issued().find_cookie(destination_.host, slot.token)) {
    cookie.was_issued = true;
    if (!issued->owners.empty()) {
      cookie.standing = Cookie::Standing::earned;
    } else if (is_read_ || issued->writes == Issued::Cookie::Writes::all) {
      cookie.standing = Cookie::Standing::anonymous;
    } else {
      cookie.suits_anonymous_write = issued->writes == Issued::Cookie::Writes::anonymous;
    }
    cookie_owners_.insert(cookie_owners_.end(), issued->owners.begin(), issued->owners.end());
  }
}

bool RequestCredentials::withholds_issued_cookie() const {
  return std::ranges::any_of(cookies_, [](const Cookie& cookie) {
    return cookie.was_issued && cookie.standing == Cookie::Standing::unknown;
  });
}

const Vault::Entry* RequestCredentials::recognise_key_id(std::string_view id) const {
  for (const Vault::Entry& entry : session_.vault().entries()) {
    if (!entry.is_retired && !id.empty() && !entry.signing_key.empty() &&
        (id == entry.placeholder || id == entry.value.key_id))
      return &entry;
  }
  return nullptr;
}

bool RequestCredentials::drop_earned_cookies() {
  if (who_.all.size() == count_before_cookies_) return false;
  who_.all.resize(count_before_cookies_);
  tokens_.resize(count_before_cookies_);
  for (Cookie& cookie : cookies_) {
    if (cookie.standing == Cookie::Standing::earned) cookie.standing = Cookie::Standing::unknown;
  }
  return true;
}

bool RequestCredentials::is_unknown_cookie(std::string_view text) const {
  const auto cookie = std::ranges::find(cookies_, text, &Cookie::text);
  return cookie != cookies_.end() && cookie->standing == Cookie::Standing::unknown;
}

void RequestCredentials::restrict_to(const Policy& policy) {
  for (Principal& principal : who_.all) principal.restrict_to(policy);
  // Rules are known by their location, which an edit may have moved.
  if (std::exchange(who_.sent_here_by, {}).empty()) return;
  for (const Rule& rule : policy.redirects.rules()) who_.sent_here_by.push_back(rule.location);
  if (!policy.asked) return;
  for (const Rule& rule : policy.asked->redirects.rules()) who_.sent_here_by.push_back(rule.location);
}

Identity RequestCredentials::identity(const Decision& decision) const {
  if (decision.adds != nullptr) return {Identity::Kind::credential, decision.adds->name};
  Identity identity;
  if (decision.is_anonymised) return identity;
  const auto note_stranger = [&](std::string_view token) {
    identity.kind = Identity::Kind::foreign;
    identity.fingerprint = session_.vault().fingerprint(token);
  };
  std::vector<std::string> names;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    const Principal& principal = who_.all[i];
    const auto proof = std::ranges::find(principal.proofs, Proof::State::proved, &Proof::state);
    if (proof != principal.proofs.end()) identity.account = proof->account;
    if (principal.is_stranger()) {
      note_stranger(tokens_[i].text.expose());
    } else if (const std::string& name =
                   !principal.credential.empty() ? principal.credential : proof->verifier;
               !is_one_of(name, names)) {
      names.push_back(name);
      identity.kind = std::max(identity.kind, !principal.credential.empty() ? Identity::Kind::credential
                                                                            : Identity::Kind::account);
    }
  }
  identity.name = join(names, ",");
  const auto unknown = std::ranges::find(cookies_, Cookie::Standing::unknown, &Cookie::standing);
  if (unknown != cookies_.end() && identity.fingerprint.empty() && decision.allowed() &&
      decision.admits_anyone)
    note_stranger(unknown->text);
  return identity;
}

Identity identify(const Request& request, const Destination& destination, Session& session) {
  return RequestCredentials(request, "", destination, session, providers_at(*session.policy(), destination))
      .identity({});
}

}  // namespace outgate
