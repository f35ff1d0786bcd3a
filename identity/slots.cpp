#include "identity/slots.hpp"

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr auto kHeaders = std::to_array<std::string_view>(
    {"X-Api-Key", "Api-Key", "Apikey", "X-Api-Token", "X-Auth-Token", "X-Auth-Key", "X-Access-Token",
     "Private-Token", "Job-Token", "Deploy-Token", "X-Goog-Api-Key", "X-Amz-Security-Token",
     "X-JFrog-Art-Api", "X-Vault-Token", "X-Functions-Key", "Ocp-Apim-Subscription-Key", "DD-Api-Key"});

constexpr auto kParameters = std::to_array<std::string_view>(
    {"access_token", "oauth_token", "auth_token", "private_token", "job_token", "api_key", "api-key",
     "apikey", "x-amz-credential", "x-amz-signature", "x-goog-credential", "x-goog-signature",
     "awsaccesskeyid", "googleaccessid"});

// Collects the slots of one field's value, or of the target.
struct Collector {
  std::vector<Slot>& slots;
  size_t field;
  std::string_view whole;

  void add(Slot::Kind kind, std::string_view part, bool basic = false) const {
    if (part.empty()) return;
    slots.push_back({kind, field, static_cast<size_t>(part.data() - whole.data()), part.size(),
                     kind == Slot::Kind::query || kind == Slot::Kind::query_after_semicolon
                         ? percent_decode(part)
                         : std::string(part),
                     basic});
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

void add_authorization(const Collector& collector) {
  const std::string_view value = collector.whole;
  const size_t space = value.find_first_of(" \t");
  if (space == std::string_view::npos) {
    // A scheme with nothing after it is what a client sends when its variable is empty.
    if (!equals_ignoring_case(value, "Bearer")) collector.add(Slot::Kind::header, value);
    return;
  }
  const std::string_view scheme = value.substr(0, space);
  collector.add(Slot::Kind::scheme, scheme);
  collector.add(Slot::Kind::header, lone_parameter(trim(value.substr(space))),
                equals_ignoring_case(scheme, "Basic"));
}

void add_cookies(const Collector& collector) {
  for (const std::string_view cookie : split_words(collector.whole, ";")) {
    const Halves halves = cut(cookie, "=");
    collector.add(Slot::Kind::cookie, trim(halves.found ? halves.after : cookie, " \t\""));
  }
}

void add_field(const Collector& collector, std::string_view name, const Destination& destination,
               const Policy& policy) {
  if (reads_as_field(name, "Authorization")) return add_authorization(collector);
  if (reads_as_field(name, "Cookie")) return add_cookies(collector);

  bool is_slot =
      std::ranges::any_of(kHeaders, [&](std::string_view slot) { return reads_as_field(name, slot); });
  bool is_slot_elsewhere = false;
  for (const CredentialSpec& credential : policy.credentials) {
    if (!reads_as_field(name, credential.header)) continue;
    is_slot_elsewhere = true;
    is_slot = is_slot || credential.is_bound_to(destination);
  }
  if (is_slot || is_slot_elsewhere) {
    std::string_view token = collector.whole;
    if (equals_ignoring_case(token.substr(0, 7), "Bearer ")) token = trim(token.substr(7));
    collector.add(is_slot ? Slot::Kind::header : Slot::Kind::header_elsewhere, token);
  }
}

void add_query(const Collector& collector, std::string_view query) {
  const std::vector<Parameter> parameters = split_query(query, "&;");
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(lower(trim(form_decode(parameter.name))));
  const bool is_azure_signature = is_one_of("sv", names);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!is_one_of(names[i], kParameters) && !(is_azure_signature && names[i] == "sig")) continue;
    // To a server that does not split at `;`, the value runs on to the next `&`.
    const std::string_view rest(parameters[i].value.data(), query.data() + query.size());
    const bool after_semicolon = parameters[i].name.data()[-1] == ';';  // The `?` stands before the first.
    collector.add(after_semicolon ? Slot::Kind::query_after_semicolon : Slot::Kind::query,
                  cut(rest, "&").before);
  }
}

}  // namespace

std::vector<Slot> find_slots(const Request& request, const Destination& destination, const Policy& policy) {
  std::vector<Slot> slots;
  for (size_t i = 0; i < request.fields.size(); ++i) {
    add_field({slots, i, request.fields[i].value}, request.fields[i].name, destination, policy);
  }
  add_query({slots, 0, request.target}, request.query());
  return slots;
}

}  // namespace outgate
