#include "identity/presented.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"

namespace outgate {

Presented::Presented(const Request& request, const Destination& destination, const Policy& policy,
                     const Vault& vault)
    : destination_(destination),
      policy_(policy),
      vault_(vault),
      has_cookies_(std::ranges::any_of(
          request.fields, [](const Field& field) { return reads_as_field(field.name, "Cookie"); })) {
  for (const Slot& slot : find_slots(request, destination, policy)) classify(slot);
}

// Two credentials can have one secret. Then the one that is bound to the destination is meant.
const Vault::Entry* Presented::recognise(std::string_view token) const {
  const Vault::Entry* found = nullptr;
  for (const Vault::Entry& entry : vault_.entries()) {
    if (token == entry.placeholder) return &entry;
    if (entry.secret.equals(token) &&
        (found == nullptr || policy_.credential(entry.name)->is_bound_to(destination_))) {
      found = &entry;
    }
  }
  return found;
}

void Presented::add_own(const Vault::Entry& entry) {
  const CredentialSpec* spec = policy_.credential(entry.name);
  if (!is_one_of(spec, caller_.own)) caller_.own.push_back(spec);
}

void Presented::add_foreign(std::string_view token) {
  if (!std::exchange(caller_.foreign, true)) foreign_token_ = token;
}

void Presented::classify_own(const Slot& slot, const Vault::Entry& entry) {
  // On the credential's own host, another credential's header is no slot, and the placeholder is ordinary
  // text.
  if (slot.kind == Slot::Kind::header_elsewhere && policy_.credential(entry.name)->is_bound_to(destination_))
    return;
  add_own(entry);
  caller_.in_doubtful_slot = caller_.in_doubtful_slot || slot.kind == Slot::Kind::query_after_semicolon;
  swaps_.push_back(
      {slot, slot.kind == Slot::Kind::query ? Secret(percent_encode(entry.secret.expose())) : entry.secret});
}

void Presented::classify(const Slot& slot) {
  if (slot.kind == Slot::Kind::scheme) {
    // `Bearer` is a scheme. `sk-stranger`, `Bearer,key` and `token=key` are somewhere to hide a second key.
    const auto is_plain = [](char c) { return is_alphanumeric(c) || c == '-'; };
    if (is_token_shaped(slot.token) || !std::ranges::all_of(slot.token, is_plain)) add_foreign(slot.token);
  } else if (const Vault::Entry* entry = recognise(slot.token)) {
    classify_own(slot, *entry);
  } else if (slot.kind == Slot::Kind::cookie) {
    if (foreign_cookie_.empty()) foreign_cookie_ = slot.token;
  } else if (slot.kind != Slot::Kind::header_elsewhere && !(slot.basic && classify_basic(slot))) {
    add_foreign(slot.token);
  }
}

// A pair is one credential, in either half. The other half is a second one only if it looks like a token.
bool Presented::classify_basic(const Slot& slot) {
  const std::string pair = base64_decode(slot.token).value_or("");
  const Halves halves = cut(pair, ":");
  if (!halves.found || (recognise(halves.before) == nullptr && recognise(halves.after) == nullptr))
    return false;

  const auto swapped = [this](std::string_view half) {
    if (const Vault::Entry* entry = recognise(half)) {
      add_own(*entry);
      return entry->secret.expose();
    }
    if (is_token_shaped(half)) add_foreign(half);
    return half;
  };
  std::string text(swapped(halves.before));
  const Secret real(std::move(text.append(":").append(swapped(halves.after))));
  swaps_.push_back({slot, Secret(base64_encode(real.expose()))});
  return true;
}

Identity Presented::identity(bool keep_cookies) const {
  Identity identity;
  for (const CredentialSpec* spec : caller_.own) {
    identity.kind = Identity::Kind::credential;
    identity.name += (identity.name.empty() ? "" : ",") + spec->name;
  }
  if (caller_.foreign || (keep_cookies && !foreign_cookie_.empty())) {
    identity.kind = Identity::Kind::foreign;
    identity.fingerprint = vault_.fingerprint(caller_.foreign ? foreign_token_ : foreign_cookie_);
  }
  return identity;
}

void Presented::drop_cookies(Request& request) const {
  std::string kept;
  for (const Field& field : request.fields) {
    if (!reads_as_field(field.name, "Cookie")) continue;
    for (const std::string_view cookie : split_words(field.value, ";")) {
      const Halves halves = cut(cookie, "=");
      const std::string_view value = trim(halves.after, " \t\"");
      const auto is_own = [&](const Swap& swap) {
        return swap.slot.kind == Slot::Kind::cookie && swap.replacement.equals(value);
      };
      if (is_token(halves.before) && std::ranges::any_of(swaps_, is_own))
        kept.append(kept.empty() ? "" : "; ").append(cookie);
    }
  }
  std::erase_if(request.fields, [](const Field& field) { return reads_as_field(field.name, "Cookie"); });
  if (!kept.empty()) request.fields.push_back({"Cookie", std::move(kept)});
}

size_t Presented::apply(Request& request, bool keep_cookies) const {
  size_t chosen = 0;
  // Last first, so that no swap moves a slot that is still to come.
  for (auto swap = swaps_.rbegin(); swap != swaps_.rend(); ++swap) {
    const Slot& slot = swap->slot;
    std::string& text = slot.kind == Slot::Kind::query ? request.target : request.fields[slot.field].value;
    text.replace(slot.offset, slot.length, swap->replacement.expose());
    chosen += slot.length - swap->replacement.expose().size();  // May wrap; the sum is right.
  }
  if (has_cookies_ && !keep_cookies) drop_cookies(request);
  for (const Field& field : request.fields) chosen += field.name.size() + field.value.size();
  return chosen + request.target.size();
}

}  // namespace outgate
