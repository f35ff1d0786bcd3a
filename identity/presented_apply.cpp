// The half of Presented that changes an allowed request.
#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "identity/presented.hpp"

namespace outgate {
namespace {

size_t size_of_head(const Request& request) {
  size_t bytes = request.target.size();
  for (const Field& field : request.fields) bytes += field.name.size() + field.value.size();
  return bytes;
}

}  // namespace

void add_credential(Request& request, const CredentialSpec& spec, const Vault& vault, bool prefers_basic,
                    Substitutions& spellings) {
  const Vault::Entry& entry = vault.entry(spec.name);
  const std::string secret(entry.value.secret.expose());
  if (spec.username || (prefers_basic && !spec.scheme_is_given)) {
    const std::string user = spec.username.value_or("x-access-token");
    spellings.push_back(
        {Secret(base64_encode(user + ':' + secret)), base64_encode(user + ':' + entry.placeholder)});
    request.fields.push_back({"Authorization", "Basic " + std::string(spellings.back().real.expose())});
  } else if (spec.header.empty()) {
    request.fields.push_back({"Authorization", "Bearer " + secret});
  } else {
    request.fields.push_back({spec.header, secret});
  }
}

void Presented::rewrite_cookies(Request& request, bool keep_unknown) const {
  std::erase_if(request.fields, [](const Field& field) { return reads_as_field(field.name, "Cookie"); });
  std::string kept;
  for (const Cookie& cookie : cookies_) {
    if (cookie.standing == Cookie::Standing::unknown && !keep_unknown) continue;
    if (!kept.empty()) kept += "; ";
    if (cookie.own == nullptr) {
      kept += cookie.text;
    } else {
      kept.append(cut(cookie.text, "=").before).append("=").append(cookie.own->value.secret.expose());
    }
  }
  if (!kept.empty()) request.fields.push_back({"Cookie", std::move(kept)});
}

void Presented::drop_slots(Request& request) const {
  // Last first, so that nothing moves that is still to come.
  for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) {
    if (slot->place == Slot::Place::field && slot->kind != Slot::Kind::header_elsewhere)
      request.fields[slot->field].name.clear();
    if (slot->place != Slot::Place::query) continue;
    std::string& target = request.target;
    const size_t start = target.find_last_of("?&;", slot->offset - 1);
    const size_t end = slot->offset + slot->length;
    // One separator goes with the parameter: the one after it, unless it is the last.
    target.erase(end < target.size() ? start + 1 : start, end - start);
  }
  std::erase_if(request.fields, [](const Field& field) {
    return field.name.empty() || reads_as_field(field.name, "Authorization");
  });
}

Presented::Applied Presented::apply(Request& request, std::string& body, const Verdict& verdict) const {
  Applied applied;
  if (verdict.adds != nullptr) {
    drop_slots(request);
    applied.head_bytes = size_of_head(request);
    add_credential(request, *verdict.adds, session_.vault(),
                   std::ranges::any_of(verdict.rules, &Rule::implies_credential), applied.spellings);
    return applied;
  }

  size_t growth = 0;  // May wrap; the sum is right.
  for (auto swap = swaps_.rbegin(); swap != swaps_.rend(); ++swap) {
    const Slot& slot = *swap->slot;
    const std::string_view real = swap->replacement.expose();
    std::string& text = slot.place == Slot::Place::field   ? request.fields[slot.field].value
                        : slot.place == Slot::Place::query ? request.target
                                                           : body;
    if (slot.encoded || slot.kind == Slot::Kind::basic)
      applied.spellings.push_back({swap->replacement, text.substr(slot.offset, slot.length)});
    text.replace(slot.offset, slot.length, real);
    if (slot.place != Slot::Place::body) {
      growth += real.size() - slot.length;
    } else if (request.framing.length) {
      *request.framing.length += real.size() - slot.length;
    }
  }
  if (!cookies_.empty()) rewrite_cookies(request, verdict.admits_anyone());
  applied.head_bytes = size_of_head(request) - growth;
  return applied;
}

}  // namespace outgate
