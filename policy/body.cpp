#include "policy/body.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace outgate {

namespace {

Refusal refusal_for(Json::Fault fault) {
  switch (fault) {
    case Json::Fault::malformed: break;
    case Json::Fault::repeated_key:
      return unreadable("its body repeats a key, which parsers read differently");
    case Json::Fault::too_deep:
      return {Reason::limit_exceeded, fmt::format("its body is nested more than {} deep", Json::kMaxDepth)};
    case Json::Fault::too_many_values:
      return {Reason::limit_exceeded, fmt::format("its body has more than {} values", Json::kMaxValues)};
  }
  return unreadable("its body is not JSON in UTF-8");
}

}  // namespace

Refusal unreadable(std::string detail) { return {Reason::body_not_judgeable, std::move(detail)}; }

Json Body::json(Refusal& refusal) const {
  if (!json_) json_ = Json::parse_strictly(bytes_, fault_);
  if (!*json_) refusal = refusal_for(fault_);
  return *json_;
}

Refusal Body::show_json(Json::Reader& reader) const {
  const std::optional<Json::Fault> fault = Json::read_strictly(bytes_, reader);
  return fault ? refusal_for(*fault) : Refusal();
}

// Go also takes the long s and the Kelvin sign for letters, and C stops at a NUL.
void fold_key(std::string_view key, std::string& folded) {
  const auto is_folded = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto* const plain_end = std::ranges::find_if_not(key, is_folded);
  folded.assign(key.begin(), plain_end);
  key = {plain_end, key.end()};
  for (const char c : key) {
    if (c == '\0') break;
    if (c != '_') folded += to_lower(c);
    if ((c & 0x80) == 0) continue;
    if (folded.ends_with("\xc5\xbf")) folded.replace(folded.size() - 2, 2, "s");
    if (folded.ends_with("\xe2\x84\xaa")) folded.replace(folded.size() - 3, 3, "k");
  }
}

Json sole_member(const Json& object, std::string_view name, Refusal& refusal) {
  std::string wanted, folded;
  fold_key(name, wanted);
  for (const auto& [key, value] : object.members()) {
    fold_key(key, folded);
    if (folded == wanted && key != name)
      refusal = unreadable(fmt::format("its body has a key that some parsers read as `{}`", name));
  }
  return object[name];
}

std::string media_type(const Request& request, Refusal& refusal) {
  const std::string value = lower(all_values(request.fields, "Content-Type"));
  const std::vector<std::string_view> parts = split(value, ";");
  const auto is_odd = [](std::string_view parameter) {
    return contains(parameter, "charset") && trim(cut(parameter, "=").after, " \"") != "utf-8";
  };
  if (contains(value, ",") || std::ranges::any_of(parts, is_odd))
    refusal = {Reason::encoding_not_supported, "its body has two types, or a charset other than UTF-8"};
  return std::string(trim(parts.front()));
}

}  // namespace outgate
