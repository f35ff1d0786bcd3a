#include <algorithm>

#include "base/address_class.hpp"
#include "base/text.hpp"
#include "policy/load_parts.hpp"

namespace outgate {
namespace {

Actors read_actors(const Node& node) {
  Actors actors;
  const std::vector<Node> items = node.items();
  for (const Node& item : items) {
    if (item.text() == "anonymous") {
      actors.anonymous = true;
    } else if (item.text() == "anyone") {
      actors.anyone = true;
    } else {
      actors.credentials.push_back(item.text());
    }
  }
  if (actors.anyone && items.size() > 1)
    node.reject("`anyone` makes the other entries of `as` pointless; keep one or the other");
  return actors;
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
  for (const Node& item : addresses->items()) rule.addresses.push_back(item.read(parse_range));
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
    if (rule.unsafe_wildcard && std::ranges::all_of(rule.hosts, &HostPattern::is_exact)) {
      unsafe->reject("`unsafe_wildcard` has no effect, since this rule has no wildcard host; remove it");
    }
  }
}

void read_tunnel(const Node& node, const Node& tunnel, Rule& rule) {
  const std::string kind = lower(tunnel.text());
  if (kind != "tls" && kind != "tcp")
    tunnel.reject(fmt::format("`tunnel` is `{}`; write tls or tcp", tunnel.text()));
  rule.tunnel = kind == "tls" ? Tunnel::tls : Tunnel::tcp;
  for (const char* key : {"methods", "paths", "query", "as", "websocket"}) {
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
  rule.as = Actors{.anyone = true};  // Nobody can see who acts.
}

template <typename Add>
void read_each(const Node* list, Rule& rule, Add add) {
  if (list == nullptr) return;
  for (const Node& item : list->items()) item.read(std::bind_front(add, &rule));
}

}  // namespace

Rule read_rule(const Node& node, Effect effect) {
  if (!node.is_map()) {
    return node.read([&](std::string_view text) { return parse_short_rule(text, effect, node.place()); });
  }
  if (effect == Effect::deny) {
    node.permit_keys({"host", "methods", "paths"}, "a deny rule");
  } else {
    node.permit_keys({"host", "methods", "paths", "query", "encoded_slash", "as", "unsafe_wildcard",
                      "addresses", "to", "websocket", "tunnel"},
                     "an allow rule");
  }
  const Node* host = node.find("host");
  if (host == nullptr) node.reject("this rule has no `host`; add one, such as `host: api.example.com`");

  Rule rule{.effect = effect, .place = node.place()};
  read_each(host, rule, &Rule::add_host);
  read_each(node.find("methods"), rule, &Rule::add_method);
  read_each(node.find("paths"), rule, &Rule::add_path);
  if (const Node* query = node.find("query")) {
    rule.query.emplace();
    for (const Node& entry : query->entries())
      rule.query->emplace(entry.key(), Glob(entry.text(), Glob::kNoSeparator));
  }
  if (const Node* as = node.find("as")) rule.as = read_actors(*as);
  read_route(node, rule);
  read_switches(node, rule);
  if (const Node* tunnel = node.find("tunnel")) read_tunnel(node, *tunnel, rule);
  host->locate([&] { rule.check_hosts(); });
  return rule;
}

}  // namespace outgate
