#include "policy/load/assemble.hpp"

#include "base/text.hpp"
#include "policy/load/parts.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

constexpr uint64_t kLeastMemory = 2 << 20;
constexpr size_t kMaxNamed = 256;
constexpr size_t kMaxRules = 200'000;

Limits read_limits(const Node& node) {
  node.permit_keys({"connections", "idle", "token_lookups", "upload", "wildcard_names", "wildcard_bytes",
                    "package_misses", "denials", "audit", "memory"},
                   "`limits`");
  Limits limits;
  if (const Node* connections = node.find("connections")) limits.connections = connections->read(parse_count);
  if (const Node* idle = node.find("idle")) limits.idle = idle->read(parse_duration);
  if (const Node* lookups = node.find("token_lookups")) limits.token_lookups = lookups->read(parse_count);
  if (const Node* memory = node.find("memory")) {
    limits.memory = memory->read(parse_size);
    if (limits.memory < kLeastMemory)
      memory->reject("`memory` is too little to serve a request; give it 2 MiB or more");
  }
  read_budget(node.find("upload"), parse_size, limits.upload);
  read_budget(node.find("wildcard_names"), parse_count, limits.wildcard_names);
  read_budget(node.find("wildcard_bytes"), parse_size, limits.wildcard_bytes);
  read_budget(node.find("package_misses"), parse_count, limits.package_misses);
  read_budget(node.find("denials"), parse_count, limits.denials);
  read_budget(node.find("audit"), parse_size, limits.audit);
  return limits;
}

template <typename Spec>
std::vector<Spec> read_named(const Node* map, Spec (*read)(const Node&, bool), bool has_sources,
                             Errors& errors) {
  std::vector<Spec> specs;
  if (map == nullptr || map->is_null()) return specs;
  if (map->entries().size() > kMaxNamed)
    map->reject(fmt::format("a policy can have {} {} at most", kMaxNamed, map->key()));
  for (const Node& entry : map->entries()) errors.attempt([&] { specs.push_back(read(entry, has_sources)); });
  return specs;
}

std::vector<Rule> read_rules(const Node* list, Effect effect, Errors& errors) {
  std::vector<Rule> rules;
  if (list == nullptr) return rules;
  const std::vector<Node> items = list->items_or_none();
  if (items.size() > kMaxRules)
    list->reject(
        fmt::format("`{}` can have {} rules at most; list hosts together in one", list->key(), kMaxRules));
  rules.reserve(items.size());
  std::map<const RuleKind*, size_t> counts;
  for (const Node& item : items) {
    const size_t before = rules.size();
    errors.attempt([&] { rules.push_back(read_rule(item, effect)); });
    if (rules.size() == before) continue;
    for (const auto& condition : rules.back().conditions) {
      if (const RuleKind& kind = condition->kind; ++counts[&kind] > kind.max_rules)
        item.reject(fmt::format("a policy can have {} `{}` rules at most", kind.max_rules, kind.key));
    }
  }
  return rules;
}

}  // namespace

void read_budget(const Node* node, uint64_t (*parse)(std::string_view), Budget& budget) {
  if (node != nullptr) budget = equals_ignoring_case(node->text(), "none") ? Budget() : node->read(parse);
}

bool parse_explains(std::string_view text) {
  if (!is_word_of(lower(text), "deny explain")) fail("`unlisted` is `{}`; write deny or explain", text);
  return lower(text) == "explain";
}

PolicyDraft read_policy(const std::string& text, const std::string& file_name, bool has_sources) {
  PolicyDraft draft{.source = text};
  const Node root = Node::parse(text, file_name);
  if (root.is_null()) return draft;

  if (const Node* version = root.find("version"); version != nullptr && version->text() != "1") {
    version->reject(fmt::format("this Outgate reads policy version 1, not `{}`", version->text()));
  }
  root.permit_keys({"version", "credentials", "verifiers", "allow", "deny", "limits", "forward", "unlisted"},
                   "a policy");
  Errors errors;
  draft.credentials = read_named(root.find("credentials"), read_credential, has_sources, errors);
  draft.verifiers = read_named(root.find("verifiers"), read_verifier, has_sources, errors);
  draft.allow = read_rules(root.find("allow"), Effect::allow, errors);
  draft.deny = read_rules(root.find("deny"), Effect::deny, errors);
  if (const Node* limits = root.find("limits"); limits != nullptr && !limits->is_null())
    errors.attempt([&] { draft.limits = read_limits(*limits); });
  if (const Node* unlisted = root.find("unlisted"))
    errors.attempt([&] { draft.explains_unlisted = unlisted->read(parse_explains); });
  if (const Node* forwards = root.find("forward")) {
    for (const Node& item : forwards->items_or_none()) {
      const auto parse = [&](std::string_view port) { return Forward::parse(port, item.location()); };
      errors.attempt([&] { draft.forwards.push_back(item.read(parse)); });
    }
  }
  errors.raise();
  for (const char* key : {"credentials", "verifiers", "limits"}) {
    if (const Node* part = root.find(key)) draft.settings += key + part->to_json();
  }
  return draft;
}

}  // namespace outgate
