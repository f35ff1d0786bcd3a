// From the united files and the flags to a draft.
#include "policy/load/assemble.hpp"

#include "policy/load/compose.hpp"
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

void read_rules(const std::vector<Node>& items, Effect effect, PolicyDraft& draft, Errors& errors) {
  std::vector<Rule>& rules = effect == Effect::allow ? draft.allow : draft.deny;
  rules.reserve(rules.size() + items.size());
  std::map<const RuleKind*, size_t> counts;
  for (const Node& item : items) {
    const size_t before = rules.size();
    errors.attempt([&] { rules.push_back(read_rule(item, effect, *draft.known)); });
    if (rules.size() == before) continue;
    for (const auto& condition : rules.back().conditions) {
      if (const RuleKind& kind = condition->kind; ++counts[&kind] > kind.max_rules)
        item.reject(fmt::format("a policy can have {} `{}` rules at most", kind.max_rules, kind.key));
    }
  }
}

// Of several, the first whose source has something. Failing that the first login, or else the last, so that
// reading it says what to do. After `none`, nothing.
uint64_t choose(const std::vector<CredentialSpec>& specs, bool may_do_without, const HostFacts& host) {
  if (!host.has_secret) return 0;
  auto chosen = std::ranges::find_if(specs, host.has_secret);
  if (chosen == specs.end() && !may_do_without) {
    chosen = std::ranges::find_if(specs, &CredentialSpec::login);
    if (chosen == specs.end()) --chosen;
  }
  return static_cast<uint64_t>(chosen - specs.begin());
}

void add_credential(const Node& node, PolicyInputs& inputs, const HostFacts& host, PolicyDraft& draft) {
  const bool is_profiles = node.file_name().starts_with(kProfilePrefix);
  std::vector<Node> items = node.is_null() ? std::vector{node} : node.items();
  const bool may_do_without = items.size() > 1 && !items.back().is_map() && items.back().text() == "none";
  if (may_do_without) items.pop_back();
  if (is_profiles && !inputs.has_sources) items.resize(1);
  std::vector<CredentialSpec> specs;
  specs.reserve(items.size());
  for (const Node& item : items) specs.push_back(read_credential(item, *draft.known, inputs.has_sources));

  for (const CredentialSpec& other : draft.credentials) {
    if (is_profiles && (other.env.empty() || other.name == node.key()) &&
        std::ranges::count(specs, other.provider, &CredentialSpec::provider) > 0) {
      inputs.choices[node.key()] = specs.size();
      return;
    }
    if (other.name == node.key())
      node.reject(
          fmt::format("`{}` is defined in another way at {}; rename that", other.name, other.location));
  }
  uint64_t index = 0;
  if (specs.size() > 1 || may_do_without) {
    if (!inputs.choices.contains(node.key()))
      inputs.choices[node.key()] = choose(specs, may_do_without, host);
    index = inputs.choices.at(node.key());
  }
  if (index >= specs.size()) return;
  for (size_t i = 0; i < index; ++i) {
    if (specs[i].from.kind != SecretSource::Kind::env || specs[i].from.words.empty()) continue;
    specs[index].passed_over +=
        (specs[index].passed_over.empty() ? "" : " or ") + specs[i].from.words.front();
  }
  draft.credentials.push_back(std::move(specs[index]));
  draft.settings += fmt::format("{}={}", node.key(), index);
}

void add_provider_flag(const std::string& name, PolicyDraft& draft) {
  const Provider& provider = draft.known->require_provider(name);
  if (std::ranges::count(draft.credentials, provider.name, &CredentialSpec::name) > 0)
    fail("there is a credential named `{}` already", provider.name);
  if (provider.variables.empty()) fail("`{}` has no `env`, so its secret cannot be found", provider.name);
  draft.credentials.push_back(
      CredentialSpec::of_provider(provider.name, "--credential " + provider.name, provider));
}

}  // namespace

void read_budget(const Node* node, uint64_t (*parse)(std::string_view), Budget& budget) {
  if (node != nullptr) budget = equals_ignoring_case(node->text(), "none") ? Budget() : node->read(parse);
}

PolicyDraft read_policy(PolicyInputs& inputs, const HostFacts& host) {
  Composition all = compose(inputs, host);
  PolicyDraft draft{.source = std::move(all.source)};
  Errors errors;
  const auto each = [&](const std::vector<Node>& nodes, const std::function<void(const Node&)>& read) {
    for (const Node& node : nodes) {
      errors.attempt([&] { read(node); });
      draft.settings += node.key() + node.to_json();
    }
  };
  each(all.providers, [&](const Node& node) { draft.known->add_provider(node); });
  each(all.services, [&](const Node& node) { draft.known->add_service(node); });
  errors.raise();
  each(all.credentials, [&](const Node& node) { add_credential(node, inputs, host, draft); });
  for (const std::string& name : inputs.providers)
    errors.attempt([&] { about("--credential", [&] { add_provider_flag(name, draft); }); });
  each(all.profile_credentials, [&](const Node& node) { add_credential(node, inputs, host, draft); });
  each(all.verifiers,
       [&](const Node& node) { draft.verifiers.push_back(read_verifier(node, inputs.has_sources)); });
  read_rules(all.ask, Effect::allow, draft, errors);
  for (Rule& rule : draft.allow) rule.asks = true;
  read_rules(all.allow, Effect::allow, draft, errors);
  each(all.approvals, [&](const Node& node) { read_approval(node, inputs.has_sources, draft.approvals); });
  read_rules(all.deny, Effect::deny, draft, errors);
  each(all.limits, [&](const Node& node) { read_limit(node, draft.limits); });
  each(all.scan, [&](const Node& node) { draft.scan = node.read(parse_secret_scan); });
  each(all.files, [&](const Node& node) { read_files(node, draft.sandbox); });
  each(all.environment, [&](const Node& node) { read_environment(node, draft.sandbox); });
  for (const Node& item : all.forward) {
    const auto parse = [&](std::string_view port) { return Forward::parse(port, item.location()); };
    errors.attempt([&] { draft.forwards.push_back(item.read(parse)); });
  }
  errors.raise();
  if (all.unlisted) draft.unlisted = all.unlisted->read(parse_unlisted);
  if (!inputs.unlisted.empty()) {
    const Unlisted given = about("--unlisted", [&] { return parse_unlisted(inputs.unlisted); });
    draft.unlisted = all.unlisted ? std::min(given, draft.unlisted) : given;
  }
  return draft;
}

PolicyDraft read_policy(const std::string& text, const std::string& file_name) {
  PolicyInputs inputs{text, file_name};
  return read_policy(inputs, {});
}

}  // namespace outgate
