#include "policy/catalog/provider.hpp"

#include "base/text.hpp"
#include "policy/catalog/values.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxRandomLength = 1024;

std::string parse_moved_field(std::string_view text) {
  const Halves halves = cut(text, "=");
  if (!halves.found) fail("`{}` is not FIELD=HEADER", text);
  return parse_parameter(halves.before) + '=' + parse_header(halves.after);
}

constexpr auto kLists = std::to_array<ListKey<Provider>>({
    {"service", &Provider::service},
    {"registry", &Provider::registry},
    {"env", &Provider::variables, parse_variable},
    {"also_sets", &Provider::also_sets, parse_variable},
    {"own_host_env", &Provider::own_host_variables, parse_variable},
    {"copies", &Provider::copies},
    {"prefixes", &Provider::prefixes, parse_placeholder},
    {"headers", &Provider::headers, parse_header},
    {"parameters", &Provider::parameters, parse_parameter},
    {"form_fields", &Provider::form_fields, parse_parameter},
    {"json_fields", &Provider::json_fields, parse_parameter},
    {"subprotocol", &Provider::subprotocol},
    {"written_parameters", &Provider::written_parameters, parse_parameter},
    {"moved_fields", &Provider::moved_fields, parse_moved_field},
});

std::string parse_method(std::string_view text) {
  if (!is_word_of(upper(text), "GET POST")) fail("`method` is GET or POST here");
  return upper(text);
}

std::string parse_extra_header(std::string_view text) {
  const Halves halves = cut(text, ": ");
  if (!halves.found) fail("write the header with its value, as in \"X-Version: 2\"");
  return parse_header(halves.before) + ": " + std::string(halves.after);
}

Provider::WhoAmI read_whoami(const Node& node, const std::vector<HostPattern>& hosts) {
  node.permit_keys({"url", "path", "method", "account", "valid_if", "header", "ignores_case"}, "`whoami`");
  Provider::WhoAmI whoami{.account = node.require("account").text()};
  if (const Node* url = node.find("url")) {
    whoami.url = url->read(parse_secure_url).text();
  } else {
    node.require("path");
  }
  if (const Node* path = node.find("path")) {
    whoami.own_host_path = path->read(parse_path);
    if (whoami.url.empty() && !hosts.empty() && hosts.front().is_exact()) {
      const std::string& host = hosts.front().text();
      whoami.url = (contains(host, "://") ? host : "https://" + host) + whoami.own_host_path;
    }
  }
  if (const Node* method = node.find("method")) whoami.method = method->read(parse_method);
  if (const Node* flag = node.find("valid_if")) whoami.valid_if = flag->read(parse_pointer);
  if (const Node* header = node.find("header")) whoami.extra_header = header->read(parse_extra_header);
  if (const Node* flag = node.find("ignores_case")) whoami.ignores_case = flag->boolean();
  return whoami;
}

}  // namespace

Provider Provider::read(const Node& node, bool is_built_in) {
  check_account_name(node);
  node.permit_keys(keys_of(kLists, "hosts random_length header username whoami signs"), "a provider");
  Provider provider{.name = lower(node.key()), .location = node.location(), .is_built_in = is_built_in};
  for (const ListKey<Provider>& list : kLists) list.add(node, provider);
  if (const Node* hosts = node.find("hosts")) {
    for (const Node& host : hosts->items()) {
      provider.hosts.push_back(is_built_in ? HostPattern::parse(host.text(), Ports::every)
                                           : host.read(parse_bound_host));
    }
  }
  if (const Node* length = node.find("random_length")) {
    provider.random_length = length->read(parse_count);
    if (provider.random_length < 16 || provider.random_length > kMaxRandomLength)
      length->reject(fmt::format("`random_length` is from 16 to {}", kMaxRandomLength));
  }
  if (const Node* header = node.find("header")) {
    provider.header = header->read(parse_header);
    provider.headers += (provider.headers.empty() ? "" : " ") + provider.header;
  }
  if (const Node* username = node.find("username")) provider.username = username->read(parse_username);
  if (const Node* whoami = node.find("whoami")) provider.whoami = read_whoami(*whoami, provider.hosts);
  if (const Node* signs = node.find("signs")) {
    provider.signs = signs->boolean();
    if (provider.signs && split_words(provider.variables, " ").size() != 3)
      signs->reject("a provider that signs has three in `env`: for the key's id, the key and the token");
  }
  return provider;
}

// A built-in wildcard is known to be the provider's own, whatever the public suffix list says of it.
bool Provider::serves(const HostName& host) const {
  return std::ranges::any_of(hosts, [&](const HostPattern& own) {
    return host.text().ends_with(own.fixed_part()) && own.matches_host(host) &&
           (is_built_in || !own.spans_public_suffix_of(host));
  });
}

}  // namespace outgate
