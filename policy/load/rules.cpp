#include <algorithm>

#include "base/address_class.hpp"
#include "base/text.hpp"
#include "policy/load/parts.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

PrincipalPattern read_principals(const Node& node, const Definitions& known) {
  PrincipalPattern pattern;
  const std::vector<Node> items = node.items();
  for (const Node& item : items) {
    if (item.text() == "anonymous") {
      pattern.anonymous = true;
    } else if (item.text() == "anyone") {
      pattern.anyone = true;
    } else if (const Halves halves = cut(item.text(), ":"); halves.found) {
      if (trim(halves.after).empty())
        item.reject("write VERIFIER:ACCOUNT, with no space; `*` stands for any text");
      const Provider* provider = known.find_provider(halves.before);
      const std::string account = provider != nullptr && provider->whoami.ignores_case
                                      ? lower(halves.after)
                                      : std::string(halves.after);
      pattern.accounts.push_back({std::string(halves.before), Glob(account, Glob::kNoSeparator)});
    } else {
      pattern.credentials.push_back(item.text());
    }
  }
  if (pattern.anyone && items.size() > 1)
    node.reject("`anyone` makes the other entries of `as` pointless; keep one or the other");
  return pattern;
}

Cidr parse_range(std::string_view text) {
  const std::optional<Cidr> range = Cidr::parse(text);
  if (!range) fail("`{}` is not an address range; write one such as 10.20.0.0/16", text);
  return *range;
}

Endpoint parse_fixed_endpoint(std::string_view text) {
  const std::optional<Endpoint> endpoint = Endpoint::parse(text);
  if (!endpoint || !is_dialable(endpoint->address)) {
    fail("`to` is `{}`; write the ADDRESS:PORT of one server, such as 127.0.0.1:8080", text);
  }
  return *endpoint;
}

void read_route(const Node& node, Rule& rule) {
  const Node* addresses = node.find("addresses");
  const Node* to = node.find("to");
  if (to != nullptr) rule.to = to->read(parse_fixed_endpoint);
  if (addresses == nullptr) return;
  if (to != nullptr)
    addresses->reject("`addresses` has no effect beside `to`, which fixes the address; remove one");
  rule.addresses = read_ranges(*addresses);
}

Issue read_issue(const Node& node) {
  node.permit_keys({"path", "json", "hosts"}, "`issues`");
  Rule holder;
  node.require("path").read(std::bind_front(&Rule::add_path, &holder));
  Issue issue{holder.paths.front(), node.require("json").read(parse_pointer)};
  if (const Node* hosts = node.find("hosts")) {
    for (const Node& host : hosts->items()) issue.hosts.push_back(host.read(parse_bound_host));
  }
  return issue;
}

void read_accounts(const Node& node, Rule& rule) {
  const Node* as = node.find("as");
  if (as != nullptr) rule.as = read_principals(*as, *rule.known);
  if (const Node* credential = node.find("credential")) {
    if (as != nullptr)
      as->reject("`as` has no effect beside `credential`, which drops the client's own; remove one");
    rule.credential = credential->text();
  }
  if (const Node* hosts = node.find("redirects_to")) {
    for (const Node& host : hosts->items()) {
      rule.redirects_to.push_back(
          host.read([](std::string_view text) { return HostPattern::parse(text, Ports::standard); }));
    }
  }
  if (const Node* issues = node.find("issues")) {
    for (const Node& issue : issues->items()) rule.issues.push_back(read_issue(issue));
  }
}

bool has_wildcard(const Rule& rule) {
  const auto is_open = [](const AccountPattern& pattern) { return !pattern.account.is_literal(); };
  return !std::ranges::all_of(rule.hosts, &HostPattern::is_exact) ||
         !std::ranges::all_of(rule.redirects_to, &HostPattern::is_exact) ||
         (rule.as && std::ranges::any_of(rule.as->accounts, is_open));
}

void read_switches(const Node& node, Rule& rule) {
  if (const Node* slash = node.find("encoded_slash")) {
    rule.encoded_slash = slash->boolean();
    if (rule.encoded_slash && rule.paths.empty()) {
      slash->reject("`encoded_slash` has no effect without `paths`, since every path passes; remove it");
    }
  }
  if (const Node* websocket = node.find("websocket")) {
    rule.websocket = websocket->boolean();
    if (rule.websocket && !rule.matches_method("GET"))
      websocket->reject("a WebSocket starts with a GET; add that to `methods`");
  }
  if (const Node* unsafe = node.find("unsafe_wildcard")) {
    rule.unsafe_wildcard = unsafe->boolean();
    if (rule.unsafe_wildcard && !has_wildcard(rule)) {
      unsafe->reject(
          "`unsafe_wildcard` has no effect, since this rule has no wildcard host or account; remove it");
    }
  }
}

std::vector<std::string_view> with_kinds(std::string_view list) {
  std::vector<std::string_view> keys = split(list, " ");
  for (const RuleKind* kind : rule_kinds()) keys.push_back(kind->key);
  return keys;
}

void read_tunnel(const Node& node, const Node& tunnel, Rule& rule) {
  const std::string kind = lower(tunnel.text());
  if (kind != "tls" && kind != "tcp")
    tunnel.reject(fmt::format("`tunnel` is `{}`; write tls or tcp", tunnel.text()));
  rule.tunnel = kind == "tls" ? Tunnel::tls : Tunnel::tcp;
  for (const std::string_view key :
       with_kinds("methods paths query as credential redirects_to issues websocket")) {
    if (const Node* other = node.find(key)) {
      other->reject(fmt::format(
          "`{}` cannot be enforced in a tunnel, which is not inspected; remove it, or `tunnel`", key));
    }
  }
  for (const HostPattern& host : rule.hosts) {
    if (!host.port() || host.scheme())
      tunnel.reject(
          fmt::format("a tunnel's host is HOST:PORT with no scheme, which `{}` is not", host.text()));
  }
  rule.as = PrincipalPattern{.anyone = true};  // Nobody can see who acts.
}

template <typename Add>
void read_each(const Node* list, Rule& rule, Add add) {
  if (list == nullptr) return;
  for (const Node& item : list->items()) item.read(std::bind_front(add, &rule));
}

std::string budget_key(const Node& node) {
  std::string key;
  for (const std::string_view name :
       with_kinds("host methods paths query registry resource project account")) {
    // A condition in an ordinary rule can be edited without giving that rule a fresh budget.
    const auto is_added = [&](const RuleKind* kind) { return kind->key == name && kind->own_keys.empty(); };
    if (const Node* value = node.find(name);
        value != nullptr && std::ranges::none_of(rule_kinds(), is_added)) {
      std::vector<std::string> items;
      for (const Node& item : value->items()) items.push_back(lower(item.to_json()));
      std::ranges::sort(items);
      key.append(name).append(join(items, ""));
    }
  }
  return key;
}

void read_requests(const Node& node, Rule& rule) {
  if (rule.effect == Effect::deny) {
    node.permit_keys({"host", "methods", "paths", "quiet", "where", "graphql", "mcp_tools"}, "a deny rule");
    if (const Node* quiet = node.find("quiet")) rule.is_quiet = quiet->boolean();
  } else {
    static const auto keys = with_kinds(
        "host methods paths query encoded_slash as unsafe_wildcard addresses to websocket "
        "tunnel credential redirects_to issues upload");
    node.permit_keys(keys, "an allow rule");
  }
  const Node* host = node.find("host");
  if (host == nullptr) node.reject("this rule has no `host`; add one, such as `host: api.example.com`");
  read_each(host, rule, &Rule::add_host);
  read_each(node.find("methods"), rule, &Rule::add_method);
  read_each(node.find("paths"), rule, &Rule::add_path);
  for (const RuleKind* kind : rule_kinds()) {
    if (node.find(kind->key) == nullptr) continue;
    kind->read(node, rule);
    if (const Node* socket = node.find("websocket"); socket != nullptr && socket->boolean())
      socket->reject(fmt::format("`{}` is not judged over a WebSocket; remove one of them", kind->key));
  }
  if (const Node* query = node.find("query")) {
    rule.query.emplace();
    for (const Node& entry : query->entries())
      rule.query->emplace(entry.key(), Glob(entry.text(), Glob::kNoSeparator));
  }
}

}  // namespace

std::vector<Cidr> read_ranges(const Node& node) {
  std::vector<Cidr> ranges;
  for (const Node& item : node.items()) ranges.push_back(item.read(parse_range));
  return ranges;
}

Rule read_rule(const Node& node, Effect effect, const Definitions& known) {
  if (!node.is_map()) {
    return node.read(
        [&](std::string_view text) { return parse_short_rule(text, effect, node.location(), known); });
  }
  Rule rule{.effect = effect,
            .location = node.location(),
            .known = &known,
            .digest = std::hash<std::string>()(node.to_json())};
  const auto kind = std::ranges::find_if(rule_kinds(), [&](const RuleKind* one) {
    return effect == Effect::allow && !one->own_keys.empty() && node.find(one->key) != nullptr;
  });
  if (kind != rule_kinds().end()) {
    node.permit_keys(split((*kind)->own_keys, " "), fmt::format("a `{}` rule", (*kind)->key));
    (*kind)->read(node, rule);
  } else {
    read_requests(node, rule);
  }
  read_accounts(node, rule);
  read_route(node, rule);
  read_budget(node.find("upload"), parse_size, rule.upload);
  read_switches(node, rule);
  if (rule.upload) rule.budget_key = budget_key(node);
  if (const Node* tunnel = node.find("tunnel")) read_tunnel(node, *tunnel, rule);
  const Node* host = node.find("host");
  (host != nullptr ? *host : node).locate([&] { rule.check_hosts(); });
  if (const Node* hosts = node.find("redirects_to")) {
    Rule given{.unsafe_wildcard = rule.unsafe_wildcard};  // Without those that are built in.
    read_each(hosts, given, &Rule::add_host);
    hosts->locate([&] { given.check_hosts(); });
  }
  return rule;
}

}  // namespace outgate
