#include <array>

#include "base/http.hpp"
#include "base/text.hpp"
#include "policy/load/parts.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

void read_scheme(const Node& node, CredentialSpec& spec) {
  const Node* scheme = node.find("scheme");
  const Node* header = node.find("header");
  const Node* username = node.find("username");
  const Node* cause = scheme != nullptr ? scheme : username;
  if (cause == nullptr && header == nullptr) return;
  spec.header = header != nullptr ? header->read(parse_header) : "";
  spec.username.reset();
  spec.scheme_is_given = true;
  if (cause == nullptr) return;

  const std::string kind = scheme != nullptr ? lower(scheme->text()) : "basic";
  if (kind != "bearer" && kind != "basic") {
    cause->reject(fmt::format(
        "the scheme `{}` is not supported; write bearer or basic, or name a `header`. Of the schemes "
        "that sign a request, only AWS's is supported, by `provider: aws`",
        kind));
  }
  if (header != nullptr) header->reject("`header` has no effect beside `scheme` or `username`; keep one");
  if ((kind == "basic") != (username != nullptr)) cause->reject("`scheme: basic` and `username` go together");
  if (username != nullptr) spec.username = username->read(parse_username);
}

// Whether plain HTTP would stay on this machine is checked once the rules are known.
HostPattern parse_own_host(std::string_view text) {
  HostPattern host = HostPattern::parse(text, Ports::every);
  return host.scheme() == Scheme::http && host.is_exact() ? host : parse_bound_host(text);
}

// One variable's name can serve both sides: the secret outside, the placeholder inside.
void read_source_and_variable(const Node& node, CredentialSpec& spec, bool has_sources) {
  if (const Node* env = node.find("env")) spec.env = env->read(parse_variable);
  if (!has_sources) {
    for (const char* key : {"from", "refresh"}) reject_source(node.find(key));
  } else if (const Node* from = node.find("from")) {
    spec.renewal = read_renewal(*from, spec);
    spec.from = spec.renewal ? SecretSource() : read_secret_source(*from);
    if (spec.env.empty() && !spec.renewal && spec.from.kind == SecretSource::Kind::env &&
        spec.provider == nullptr)
      spec.env = spec.from.words.front();
  } else if (spec.from.words.empty() && spec.env.empty()) {
    node.reject(fmt::format("`{}` has no `from`; say where its secret is, as in `from: {{env: API_TOKEN}}`",
                            spec.name));
  } else if (!spec.env.empty()) {
    spec.from.words.insert(spec.from.words.begin(), spec.env);
  }
  if (const Node* refresh = node.find("refresh")) {
    spec.refresh = refresh->read(parse_duration);
    if (spec.renewal)
      refresh->reject("`refresh` has no effect, since such a token is renewed when it is due");
    if (spec.from.kind == SecretSource::Kind::env)
      refresh->reject("`refresh` has no effect, since a variable never changes; read a file or a command");
  }
}

}  // namespace

SecretSource read_secret_source(const Node& node) {
  if (node.is_map()) node.permit_keys({"env", "file", "command", "json"}, "a secret's source");
  const Node* pointer = node.is_map() ? node.find("json") : nullptr;
  if (!node.is_map() || node.entries().size() != (pointer != nullptr ? 2 : 1)) {
    node.reject(fmt::format(
        "`{}` takes one of {{env: NAME}}, {{file: PATH}} and {{command: [PROGRAM, ARGUMENT]}}", node.key()));
  }
  SecretSource source{.pointer = pointer != nullptr ? pointer->read(parse_pointer) : "",
                      .named_in = node.file_name()};
  if (const Node* env = node.find("env")) {
    source.words = {env->read(parse_variable)};
  } else if (const Node* file = node.find("file")) {
    source.kind = SecretSource::Kind::file;
    source.words = {file->text()};
  } else {
    const Node& command = *node.find("command");
    source.kind = SecretSource::Kind::command;
    for (const Node& word : command.items()) source.words.push_back(word.text());
    if (source.words.size() == 1 && contains(source.words[0], " ") && !source.words[0].starts_with('/')) {
      command.reject("`command` runs no shell; list the program and each argument, as in [gh, auth, token]");
    }
  }
  return source;
}

CredentialSpec read_credential(const Node& node, const Definitions& known, bool has_sources) {
  check_account_name(node);
  node.permit_keys({"provider", "hosts", "from", "refresh", "env", "scheme", "username", "header",
                    "parameter", "placeholder"},
                   "a credential");
  CredentialSpec spec{.name = node.key(), .location = node.location()};
  if (const Node* provider = node.find("provider")) {
    spec = CredentialSpec::of_provider(spec.name, spec.location, *provider->read([&](std::string_view name) {
      return &known.require_provider(name);
    }));
  }
  for (const char* key : {"env", "scheme", "username", "header", "parameter"}) {
    if (const Node* entry = node.find(key); entry != nullptr && spec.signs()) {
      entry->reject(fmt::format("`{}` has no effect on a credential that signs; remove it", key));
    }
  }

  if (const Node* hosts = node.find("hosts")) {
    spec.hosts.clear();
    spec.hosts_are_given = true;
    for (const Node& host : hosts->items()) spec.hosts.push_back(host.read(parse_own_host));
    for (const std::string_view name :
         split_words(spec.is_self_hosted() ? std::string_view(spec.provider->own_host_variables) : "", " "))
      spec.from.words.emplace_back(name);
  } else if (spec.provider == nullptr) {
    node.reject(fmt::format("`{}` has no `hosts`; list the hosts that may be sent it, or name a `provider`",
                            spec.name));
  }
  if (const Node* placeholder = node.find("placeholder"))
    spec.placeholder = placeholder->read(parse_placeholder);
  if (const Node* parameter = node.find("parameter")) spec.parameter = parameter->read(parse_parameter);
  read_scheme(node, spec);
  read_source_and_variable(node, spec, has_sources);
  return spec;
}

void reject_source(const Node* node) {
  if (node != nullptr)
    node->reject(fmt::format("the API reads no secret, so it refuses `{}`; send the value under `secrets`",
                             node->key()));
}

}  // namespace outgate
