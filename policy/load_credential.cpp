#include <algorithm>
#include <array>

#include "base/http.hpp"
#include "base/text.hpp"
#include "policy/load_parts.hpp"

namespace outgate {
namespace {

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_alphanumeric(c) || contains(punctuation, {&c, 1});
  });
}

// The text is not repeated in the message: people paste the secret itself here by mistake.
std::string parse_variable(std::string_view text) {
  if (!is_made_of(text, "_") || is_digit(text.front())) {
    fail("`env` takes the name of a variable, such as API_TOKEN, without `$` and without its value");
  }
  return std::string(text);
}

HostPattern parse_bound_host(std::string_view text) {
  HostPattern host = HostPattern::parse(text, Ports::every);
  if (host.scheme() == Scheme::http)
    fail("a secret is sent only over verified TLS; remove `http://` from `{}`", text);
  if (host.is_open_to_anyone()) {
    fail("anyone can own a host that matches `{}`, and would be sent the secret; name the hosts", text);
  }
  return host;
}

std::string parse_header(std::string_view text) {
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "proxy-authorization"});
  if (!is_token(text) || is_one_of(lower(text), kReserved)) {
    fail("`header` takes the name of a header that can carry a credential, such as X-Service-Key");
  }
  return std::string(text);
}

std::string parse_placeholder(std::string_view text) {
  if (!is_made_of(text, "-._~+/=")) fail("a `placeholder` is made of letters, digits and `-._~+/=`");
  return std::string(text);
}

SecretSource read_source(const Node& node) {
  if (node.is_map()) node.permit_keys({"env", "file", "command"}, "`from`");
  if (!node.is_map() || node.entries().size() != 1) {
    node.reject("`from` takes one of {env: NAME}, {file: PATH} and {command: [PROGRAM, ARGUMENT]}");
  }
  const Node& entry = node.entries().front();
  if (entry.key() == "env") return {SecretSource::Kind::env, {entry.read(parse_variable)}};
  if (entry.key() == "file") return {SecretSource::Kind::file, {entry.text()}};
  SecretSource source{SecretSource::Kind::command, {}};
  for (const Node& word : entry.items()) source.words.push_back(word.text());
  if (source.words.size() == 1 && contains(source.words[0], " ") && !source.words[0].starts_with('/')) {
    entry.reject("`command` runs no shell; list the program and each argument, as in [gh, auth, token]");
  }
  return source;
}

}  // namespace

CredentialSpec read_credential(const Node& node) {
  CredentialSpec spec{.name = node.key(), .place = node.place()};
  if (!is_made_of(spec.name, "-_.") || spec.name == "anonymous" || spec.name == "anyone") {
    node.reject(
        "a credential's name is made of letters, digits and `-_.`, and is not `anonymous` or `anyone`");
  }
  node.permit_keys({"hosts", "from", "env", "header", "placeholder"}, "a credential");

  const Node* hosts = node.find("hosts");
  if (hosts == nullptr)
    node.reject(fmt::format("`{}` has no `hosts`; list the hosts that may be sent it", spec.name));
  for (const Node& host : hosts->items()) spec.hosts.push_back(host.read(parse_bound_host));
  if (const Node* env = node.find("env")) spec.env = env->read(parse_variable);
  if (const Node* header = node.find("header")) spec.header = header->read(parse_header);
  if (const Node* placeholder = node.find("placeholder"))
    spec.placeholder = placeholder->read(parse_placeholder);

  // One variable name can serve both sides: the secret outside, the placeholder inside.
  if (const Node* from = node.find("from")) {
    spec.from = read_source(*from);
    if (spec.env.empty() && spec.from.kind == SecretSource::Kind::env) spec.env = spec.from.words.front();
  } else if (!spec.env.empty()) {
    spec.from = {SecretSource::Kind::env, {spec.env}};
  } else {
    node.reject(fmt::format("`{}` has no `from`; say where its secret is, as in `from: {{env: API_TOKEN}}`",
                            spec.name));
  }
  if (spec.env.empty() && spec.placeholder.empty()) {
    node.reject(fmt::format("the sandbox cannot learn the placeholder of `{}`; add `env: NAME`", spec.name));
  }
  return spec;
}

}  // namespace outgate
