#include "identity/injector.hpp"

#include <fmt/format.h>

#include "identity/sigv4.hpp"

namespace outgate {
namespace {

size_t size_of_head(const Request& request) {
  size_t bytes = request.target.size();
  for (const Field& field : request.fields) bytes += field.name.size() + field.value.size();
  return bytes;
}

// Those that stay go in one field, as HTTP/1 wants them (RFC 9113, 8.2.3).
void rewrite_cookies(Request& request, const RequestCredentials& credentials, bool keep_unknown) {
  std::string kept;
  for (const Field& field : request.fields) {
    if (!equals_ignoring_case(field.name, "Cookie")) continue;
    for (const std::string_view text : split_words(field.value, ";")) {
      if (keep_unknown || !credentials.is_unknown_cookie(text))
        kept.append(kept.empty() ? "" : "; ").append(text);
    }
  }
  remove_field(request.fields, "Cookie");
  if (!kept.empty()) request.fields.push_back({"Cookie", std::move(kept)});
}

Refusal drop_slots(Request& request, const std::vector<Slot>& slots) {
  // Last first, so that nothing moves that is still to come.
  for (auto slot = slots.rbegin(); slot != slots.rend(); ++slot) {
    if (slot->part == RequestPart::body)
      return {Reason::foreign_credential,
              "Outgate adds the credential here, and cannot drop one from a body"};
    if (slot->part == RequestPart::field && slot->kind != Slot::Kind::header_elsewhere)
      request.fields[slot->field].name.clear();
    if (slot->part != RequestPart::query) continue;
    std::string& target = request.target;
    const size_t start = target.find_last_of("?&;", slot->offset - 1);
    const size_t end = slot->offset + slot->length;
    // One separator goes with the parameter: the one after it, unless it is the last.
    target.erase(end < target.size() ? start + 1 : start, end - start);
  }
  std::erase_if(request.fields, [](const Field& field) {
    return field.name.empty() || reads_as_field(field.name, "Authorization");
  });
  return {};
}

}  // namespace

Injected inject_credentials(Request& request, std::string& body, const Destination& destination,
                            const RequestCredentials& credentials, const Decision& decision,
                            const Vault& vault) {
  if (decision.is_anonymised) {
    Refusal refusal = drop_slots(request, credentials.slots());
    return {std::move(refusal), size_of_head(request)};
  }
  if (decision.adds != nullptr) {
    const Vault::Entry& entry = vault.entry(decision.adds->name);
    if (entry.is_revoked()) return {revoked_credential(entry.name)};
    const std::string region = decision.adds->signs() ? s3_region(request, destination) : "";
    if (Refusal refusal = drop_slots(request, credentials.slots())) return {std::move(refusal)};
    if (decision.adds->signs()) {
      const size_t head_bytes = size_of_head(request);
      Resigned signed_now = sign_for_s3(request, region, destination, entry.value);
      return {std::move(signed_now.refusal), head_bytes, std::move(signed_now.encodings),
              std::move(signed_now.chunks)};
    }
    return {{},
            size_of_head(request),
            add_credential(request, *decision.adds, vault,
                           std::ranges::any_of(decision.rules, &Rule::implies_credential))};
  }
  for (const Principal& principal : credentials.who().all) {
    if (!principal.credential.empty() && vault.entry(principal.credential).is_revoked())
      return {revoked_credential(principal.credential)};
  }
  Injected injected{{}, size_of_head(request), credentials.writer().write(request, body, credentials.who())};
  const size_t with_cookies = size_of_head(request);
  if (credentials.has_cookies()) rewrite_cookies(request, credentials, decision.admits_anyone);
  injected.head_bytes += size_of_head(request) - with_cookies;  // May wrap; the sum is right.
  if (credentials.signer() == nullptr) return injected;
  Resigned resigned = sign_again(request, body, destination, credentials.signer()->value);
  std::ranges::copy(injected.encodings, std::back_inserter(resigned.encodings));
  return {std::move(resigned.refusal), injected.head_bytes, std::move(resigned.encodings),
          std::move(resigned.chunks)};
}

Refusal revoked_credential(const std::string& name) {
  return {Reason::credential_revoked,
          fmt::format("the credential `{}` has been revoked, or has no secret yet", name)};
}

}  // namespace outgate
