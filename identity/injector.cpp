// The half of Presented that changes an allowed request.
#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "identity/request_credentials.hpp"

namespace outgate {
namespace {

size_t size_of_head(const Request& request) {
  size_t bytes = request.target.size();
  for (const Field& field : request.fields) bytes += field.name.size() + field.value.size();
  return bytes;
}

}  // namespace

// Those that stay go in one field, as HTTP/1 wants them (RFC 9113, 8.2.3).
void RequestCredentials::rewrite_cookies(Request& request, bool keep_unknown) const {
  std::string kept;
  for (const Field& field : request.fields) {
    if (!equals_ignoring_case(field.name, "Cookie")) continue;
    for (const std::string_view text : split_words(field.value, ";")) {
      const auto cookie = std::ranges::find(cookies_, text, &Cookie::text);
      if (cookie == cookies_.end() || cookie->standing != Cookie::Standing::unknown || keep_unknown)
        kept.append(kept.empty() ? "" : "; ").append(text);
    }
  }
  remove_field(request.fields, "Cookie");
  if (!kept.empty()) request.fields.push_back({"Cookie", std::move(kept)});
}

void RequestCredentials::drop_slots(Request& request) const {
  // Last first, so that nothing moves that is still to come.
  for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) {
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
}

RequestCredentials::Applied RequestCredentials::apply(Request& request, std::string& body,
                                                      const Decision& decision) const {
  Applied applied;
  if (decision.adds != nullptr) {
    drop_slots(request);
    applied.head_bytes = size_of_head(request);
    applied.encodings = add_credential(request, *decision.adds, session_.vault(),
                                       std::ranges::any_of(decision.rules, &Rule::implies_credential));
    return applied;
  }

  applied.head_bytes = size_of_head(request);
  applied.encodings = writer_.write(request, body, who_);
  if (cookies_.empty()) return applied;
  const size_t with_cookies = size_of_head(request);
  rewrite_cookies(request, decision.admits_anyone);
  applied.head_bytes += size_of_head(request) - with_cookies;  // May wrap; the sum is right.
  return applied;
}

}  // namespace outgate
