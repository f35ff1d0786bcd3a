#include "identity/slots.hpp"

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/token_shape.hpp"
#include "identity/forms.hpp"

namespace outgate {
namespace {

using Kind = Slot::Kind;

constexpr auto kCredentialEndings = std::to_array<std::string_view>(
    {"ApiKey", "Api-Key", "Api-Token", "Auth-Token", "Access-Token", "Private-Token"});

// Collects the slots of one field's value, of the target, or of the body.
struct SlotList {
  std::vector<Slot>& slots;
  RequestPart part;
  size_t field;
  std::string_view whole;

  void add(Kind kind, std::string_view part, bool encoded = false) const {
    if (part.empty() || slots.size() > kMaxSlots) return;
    slots.push_back({this->part, kind, field, static_cast<size_t>(part.data() - whole.data()), part.size(),
                     encoded ? percent_decode(part) : std::string(part)});
  }

  // AWS's names carry a key's id, followed by its scope.
  void add_named(std::string_view name, std::string_view value, bool encoded) const {
    const bool is_key = name == "x-amz-credential" || name == "awsaccesskeyid";
    add(is_key ? Kind::key_id : name == "x-amz-signature" ? Kind::signature : Kind::token, value, encoded);
    if (is_key && !value.empty() && slots.size() <= kMaxSlots)
      slots.back().token = std::string(cut(slots.back().token, "/").before);
  }
};

// The value of a lone `name=value` or `name="value"`; otherwise the text itself. Base64's padding is no
// value.
std::string_view lone_parameter(std::string_view text) {
  const Halves halves = cut(text, "=");
  const std::string_view value = trim(halves.after, "\"");
  const bool is_lone =
      (equals_ignoring_case(halves.before, "token") || equals_ignoring_case(halves.before, "key")) &&
      !value.empty() && value.find_first_of(" ,\"") == std::string_view::npos;
  return is_lone ? value : text;
}

void add_authorization(const SlotList& found) {
  const std::string_view value = found.whole;
  const size_t space = find_any(value, " \t");
  if (space == std::string_view::npos) {
    // A scheme with nothing after it is what a client sends when its variable is empty.
    if (!equals_ignoring_case(value, "Bearer")) found.add(Kind::token, value);
    return;
  }
  const std::string_view scheme = value.substr(0, space);
  const std::string_view rest = trim(value.substr(space));
  if (scheme == "AWS" || scheme.starts_with("AWS4-")) {
    const std::string_view id =
        scheme == "AWS" ? cut(rest, ":").before : cut(cut(rest, "Credential=").after, "/").before;
    return found.add(Kind::key_id, id.empty() ? rest : id);
  }
  found.add(Kind::scheme, scheme);
  found.add(equals_ignoring_case(scheme, "Basic") ? Kind::basic : Kind::token, lone_parameter(rest));
}

void add_subprotocols(const SlotList& found, Providers providers) {
  for (const Provider* provider : providers) {
    if (provider->subprotocol.empty()) continue;
    for (const std::string_view offer : split_words(found.whole, ",")) {
      const size_t start = provider->subprotocol.size();
      if (equals_ignoring_case(offer.substr(0, start), provider->subprotocol))
        found.add(Kind::token, offer.substr(start));
    }
  }
}

bool looks_like_credential(std::string_view name, std::string_view token) {
  const auto ends_in = [&](std::string_view end) {
    return name.size() >= end.size() && reads_as_field(name.substr(name.size() - end.size()), end);
  };
  return std::ranges::any_of(kCredentialEndings, ends_in) || is_known_token(token);
}

void add_field(const SlotList& found, std::string_view name, const Destination& destination,
               const Policy& policy, Providers providers) {
  if (reads_as_field(name, "Authorization")) return add_authorization(found);
  if (reads_as_field(name, "Sec-WebSocket-Protocol")) return add_subprotocols(found, providers);
  if (reads_as_field(name, "Cookie")) {
    for (const std::string_view cookie : split_words(found.whole, ";")) found.add(Kind::cookie, cookie);
    return;
  }

  bool is_slot = is_credential_header(name, providers);
  bool is_slot_elsewhere = false;
  for (const CredentialSpec& credential : policy.credentials) {
    if (!reads_as_field(name, credential.header)) continue;
    is_slot_elsewhere = true;
    is_slot = is_slot || credential.is_bound_to(destination);
  }
  std::string_view token = found.whole;
  if (equals_ignoring_case(token.substr(0, 7), "Bearer ")) token = trim(token.substr(7));
  if (is_slot) {
    found.add(Kind::token, token);
  } else if (is_slot_elsewhere) {
    found.add(Kind::header_elsewhere, token);
  } else if (looks_like_credential(name, token) &&
             (!providers.empty() || policy.binds_credential_to(destination))) {
    found.add(Kind::lookalike, token);
  }
}

// Serves a query and a form alike. `is_slot` is given each name, decoded and in lower case.
template <typename IsSlot>
void add_parameters(const SlotList& found, std::string_view text, IsSlot is_slot) {
  // It goes from one `=` to the next, so that a run of separators costs no more than other bytes.
  for (size_t at = 0, equals = 0; (equals = text.find('=', at)) != std::string_view::npos;) {
    size_t start = equals;
    while (start > at && text[start - 1] != '&' && text[start - 1] != ';') --start;
    const std::string_view rest = text.substr(equals + 1);
    const Halves halves{text.substr(start, equals - start), rest.substr(0, find_any(rest, "&;"))};
    const bool after_semicolon = start > 0 && text[start - 1] == ';';
    at = equals + halves.after.size() + 2;
    if (halves.before.empty()) continue;
    const std::string name = plain_parameter_name(form_decode(halves.before));
    if (!is_slot(name)) continue;
    // To a server that does not split at `;`, the value runs on to the next `&`.
    const std::string_view value = cut({halves.after.data(), text.data() + text.size()}, "&").before;
    if (after_semicolon) {
      found.add(Kind::token, value, true);
    } else {
      found.add_named(name, value, true);
    }
    // That value holds any slots before the `&`, and so is nobody's credential. One refusal is enough.
    if (value.size() > halves.after.size())
      at = static_cast<size_t>(value.data() - text.data()) + value.size() + 1;
  }
}

void add_query(const SlotList& found, std::string_view query, const Policy& policy,
               const Destination& destination, Providers providers) {
  const bool is_azure_signature = std::ranges::any_of(
      split_query(query, "&;"),
      [](const Parameter& parameter) { return equals_ignoring_case(form_decode(parameter.name), "sv"); });
  add_parameters(found, query, [&](const std::string& name) {
    const auto is_own = [&](const CredentialSpec& spec) {
      return spec.parameter && !name.empty() && plain_parameter_name(*spec.parameter) == name &&
             spec.is_bound_to(destination);
    };
    return is_one_of(name, kCredentialParameters) || std::ranges::any_of(policy.credentials, is_own) ||
           (is_azure_signature && name == "sig") || lists(providers, &Provider::parameters, name);
  });
}

void add_body(const SlotList& found, BodyKind kind, Providers providers) {
  const auto is_slot = [&](const std::string& name) {
    return lists(providers, &Provider::form_fields, name);
  };
  if (kind == BodyKind::urlencoded) return add_parameters(found, found.whole, is_slot);
  if (kind == BodyKind::multipart) {
    for (const FormField& field : multipart_fields(found.whole)) {
      if (field.name.empty() || is_slot(field.name)) found.add_named(field.name, field.value, false);
    }
    return;
  }
  for (const JsonMember& member : json_members(found.whole)) {
    // What cannot be read here might be read by the server.
    const std::string name = Json::parse(member.key).text();
    if (name.empty()) found.add(Kind::token, member.key);
    if (!lists(providers, &Provider::json_fields, name)) continue;
    const std::string_view value = trim(member.rest);
    if (!value.starts_with("null"))
      found.add(Kind::token, value.starts_with('"') ? cut(value.substr(1), "\"").before : member.key);
  }
}

}  // namespace

bool body_has_slots(const Request& request, Providers providers) {
  if (providers.empty() || !request.framing.has_body) return false;
  const BodyKind kind = body_kind(field_value(request.fields, "Content-Type"));
  return std::ranges::any_of(providers, [&](const Provider* provider) {
    // An object that is put in a bucket is data, whatever its type.
    if (kind == BodyKind::other || (provider->signs && request.method != "POST")) return false;
    return !(kind == BodyKind::json ? provider->json_fields : provider->form_fields).empty();
  });
}

std::vector<Slot> find_slots(const Request& request, std::string_view body, const Destination& destination,
                             const Policy& policy, Providers providers) {
  std::vector<Slot> slots;
  for (size_t i = 0; i < request.fields.size(); ++i) {
    add_field({slots, RequestPart::field, i, request.fields[i].value}, request.fields[i].name, destination,
              policy, providers);
  }
  add_query({slots, RequestPart::query, 0, request.target}, request.query(), policy, destination, providers);
  if (!body.empty())
    add_body({slots, RequestPart::body, 0, body}, body_kind(field_value(request.fields, "Content-Type")),
             providers);
  return slots;
}

}  // namespace outgate
