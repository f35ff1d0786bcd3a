#include "policy/catalog/values.hpp"

#include "base/http.hpp"

namespace outgate {

void check_account_name(const Node& node) {
  if (!is_made_of(node.key(), "-_.") || node.key() == "anonymous" || node.key() == "anyone") {
    node.reject("a name here is made of letters, digits and `-_.`, and is not `anonymous` or `anyone`");
  }
}

HostPattern parse_bound_host(std::string_view text) {
  HostPattern host = HostPattern::parse(text, Ports::every);
  if (host.scheme() == Scheme::http)
    fail("a secret is sent only over verified TLS; remove `http://` from `{}`", text);
  if (host.is_open_to_anyone())
    fail("anyone can own a host that matches `{}`, and would be sent the secret; name the hosts", text);
  return host;
}

Url parse_secure_url(std::string_view text) {
  const std::optional<Url> url = Url::parse(text);
  if (!url || url->destination.scheme != Scheme::https || !std::ranges::all_of(url->target, is_visible))
    fail("`{}` is not an https:// URL; tokens are sent only over verified TLS", text);
  return *url;
}

std::string parse_word(std::string_view text) {
  if (!std::ranges::all_of(text, is_visible))
    fail("`{}` has a space or is not ASCII; for several values, write a list: [A, B]", text);
  return std::string(text);
}

std::string parse_path(std::string_view text) {
  if (!text.starts_with('/')) fail("the path `{0}` does not start with a slash; write `/{0}`", text);
  return parse_word(text);
}

std::string parse_pointer(std::string_view text) {
  if (!text.starts_with('/'))
    fail("`{}` is not a JSON Pointer; write `/{}`", text, replace_all(text, ".", "/"));
  return std::string(text);
}

// The text is not repeated in the message: people paste the secret itself here by mistake.
std::string parse_variable(std::string_view text) {
  if (!is_made_of(text, "_") || is_digit(text.front())) {
    fail("`env` takes the name of a variable, such as API_TOKEN, without `$` and without its value");
  }
  return std::string(text);
}

std::string parse_header(std::string_view text) {
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "proxy-authorization"});
  if (!is_token(text) || is_one_of(lower(text), kReserved)) {
    fail("`header` takes the name of a header that can carry a credential, such as X-Service-Key");
  }
  return std::string(text);
}

std::string parse_parameter(std::string_view text) {
  if (!is_made_of(text, "-_.$"))
    fail("`parameter` takes the name of a query parameter, such as api_key, or `none`");
  return text == "none" ? "" : std::string(text);
}

std::string parse_placeholder(std::string_view text) {
  if (!is_made_of(text, "-._~+/=")) fail("a `placeholder` is made of letters, digits and `-._~+/=`");
  return std::string(text);
}

std::string parse_username(std::string_view text) {
  if (contains(text, ":")) fail("a `username` cannot have a colon");
  return std::string(text);
}

}  // namespace outgate
