#include "policy/load.hpp"

#include "policy/load_parts.hpp"
#include "policy/units.hpp"

namespace outgate {
namespace {

constexpr size_t kMostCredentials = 256;

Limits read_limits(const Node& node) {
  node.permit_keys({"connections", "idle"}, "`limits`");
  Limits limits;
  if (const Node* connections = node.find("connections")) limits.connections = connections->read(parse_count);
  if (const Node* idle = node.find("idle")) limits.idle = idle->read(parse_duration);
  return limits;
}

std::vector<Rule> read_rules(const Node* list, Effect effect) {
  std::vector<Rule> rules;
  if (list == nullptr) return rules;
  for (const Node& item : list->items_or_none()) rules.push_back(read_rule(item, effect));
  return rules;
}

}  // namespace

PolicyDraft read_policy(const std::string& text, const std::string& file_name) {
  PolicyDraft draft{.source = text};
  const Node root = Node::parse(text, file_name);
  if (root.is_null()) return draft;

  if (const Node* version = root.find("version"); version != nullptr && version->text() != "1") {
    version->reject(fmt::format("this Outgate reads policy version 1, not `{}`", version->text()));
  }
  root.permit_keys({"version", "credentials", "allow", "deny", "limits"}, "a policy");
  if (const Node* credentials = root.find("credentials"); credentials != nullptr && !credentials->is_null()) {
    if (credentials->entries().size() > kMostCredentials) {
      credentials->reject(fmt::format("a policy can have {} credentials at most", kMostCredentials));
    }
    for (const Node& entry : credentials->entries()) draft.credentials.push_back(read_credential(entry));
  }
  draft.allow = read_rules(root.find("allow"), Effect::allow);
  draft.deny = read_rules(root.find("deny"), Effect::deny);
  if (const Node* limits = root.find("limits"); limits != nullptr && !limits->is_null()) {
    draft.limits = read_limits(*limits);
  }
  return draft;
}

}  // namespace outgate
