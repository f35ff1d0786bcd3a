
#include "base/text.hpp"
#include "policy/load/parts.hpp"
#include "policy/operations/git.hpp"
#include "policy/operations/git_push.hpp"
#include "policy/operations/graphql.hpp"
#include "policy/operations/mcp.hpp"

namespace outgate {
namespace {

Glob parse_ref_pattern(std::string_view text) {
  if (text == "*") text = "refs/*";
  if (!text.starts_with("refs/")) fail("`{0}` is not a whole ref; write `refs/heads/{0}`", text);
  if (!is_ref_name(replace_all(text, "*", "x"))) fail("`{}` is not a ref that git would take", text);
  return {std::string(text), Glob::kNoSeparator};
}

}  // namespace

void read_service(const Node& node, Rule& rule) {
  node.permit_keys({"service", "server_fetch", "host", "as", "credential", "addresses", "to", "upload"},
                   "a `service` rule");
  if (const Node* hosts = node.find("host")) {
    for (const Node& host : hosts->items()) host.read([&](std::string_view text) { rule.add_host(text); });
  }
  const Node* fetch = node.find("server_fetch");
  const bool server_fetch = fetch != nullptr && fetch->boolean();
  node.require("service").read([&](std::string_view name) { rule.set_service(name, server_fetch); });
}

void read_git(const Node& node, Rule& rule) {
  node.permit_keys({"git", "push", "delete", "as", "credential", "redirects_to", "unsafe_wildcard",
                    "addresses", "to", "upload"},
                   "a `git` rule");
  const std::shared_ptr<GitAccess> git =
      node.require("git").read([&](std::string_view text) { return rule.set_git(text); });
  if (const Node* refs = node.find("push")) {
    for (const Node& ref : refs->items()) git->push.push_back(ref.read(parse_ref_pattern));
    const std::string_view path = rule.paths.front().text();
    const std::string_view owner = cut(path.substr(1), "/").before;
    if (contains(owner, "**") || (contains(owner, "*") && std::ranges::count(path, '/') > 2))
      refs->reject("anyone can own a repository that this matches; name the owner, as in HOST/OWNER/*");
  }
  if (const Node* may_delete = node.find("delete")) {
    git->may_delete = may_delete->boolean();
    if (git->may_delete && git->push.empty())
      may_delete->reject("`delete` has no effect without `push`; list the refs there");
  }
}

void read_protocol(const Node& node, Rule& rule) {
  const Node* graphql = node.find("graphql");
  const Node* tools = node.find("mcp_tools");
  if (graphql == nullptr && tools == nullptr) return;
  const Node& given = graphql != nullptr ? *graphql : *tools;
  if (graphql != nullptr && tools != nullptr) given.reject("`graphql` and `mcp_tools` need a rule each");
  if (const Node* socket = node.find("websocket"); socket != nullptr && socket->boolean())
    socket->reject(fmt::format("`{}` is not judged over a WebSocket; remove one of them", given.key()));
  if (graphql != nullptr) {
    const auto access = std::make_shared<GraphqlAccess>(!rule.paths.empty());
    for (const Node& item : given.items()) item.read([&](std::string_view text) { access->permit(text); });
    rule.operation = access;
  } else {
    const auto access = std::make_shared<McpAccess>();
    for (const Node& item : given.items()) access->tools.emplace_back(item.text(), Glob::kNoSeparator);
    rule.operation = access;
  }
}

}  // namespace outgate
