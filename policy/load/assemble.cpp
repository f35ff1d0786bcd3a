#include "policy/load/assemble.hpp"

#include "base/crypto.hpp"
#include "policy/load/parts.hpp"
#include "policy/operations/git.hpp"
#include "policy/packages/package_rule.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

const std::vector<std::string>& registries_of(const Ecosystem& ecosystem, PolicyInputs& inputs,
                                              const HostFacts& host) {
  std::vector<std::string>& urls = inputs.registries[std::string(ecosystem.name)];
  if (urls.empty()) urls = host.registries(ecosystem);
  return urls;
}

void complete_packages(Rule& rule, PolicyInputs& inputs, const HostFacts& host) {
  PackageRule packages = *rule.find<PackageRule>();
  packages.is_hosts_own = packages.registries.empty();
  if (packages.is_hosts_own) {
    about(fmt::format("{}: it has no `registry`, and this host's {} cannot name one", rule.location,
                      packages.ecosystem->name),
          [&] {
            for (const std::string& url : registries_of(*packages.ecosystem, inputs, host))
              packages.add_registry(url, rule);
          });
  }
  about(rule.location, [&] {
    if (packages.lockfile.empty()) return;
    const std::string named_in = rule.location.substr(0, rule.location.rfind(':'));
    const std::string key = (named_in == inputs.name ? "" : named_in + ':') + packages.lockfile;
    if (!inputs.lockfiles.contains(key))
      inputs.lockfiles.emplace(key, host.lockfile(named_in, packages.lockfile));
    packages.pins = Pins::parse(*packages.ecosystem, inputs.lockfiles.at(key), packages.lockfile);
  });
  rule.conditions = {std::make_shared<PackageRule>(std::move(packages))};
}

void add_flag(PolicyDraft& draft, std::string_view key, std::string_view text) {
  const std::string flag = fmt::format("--{} '{}'", key, text);
  const Effect effect = key == "deny" ? Effect::deny : Effect::allow;
  Rule rule = about(flag, [&] { return parse_short_rule(text, effect, flag, *draft.known); });
  rule.asks = key == "ask";
  (effect == Effect::allow ? draft.allow : draft.deny).push_back(std::move(rule));
  draft.source += '\n' + flag;
}

void add_file_flags(PolicyDraft& draft, FileAccess access, const std::string& flag,
                    const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    about(flag, [&] { add_file_rule({access, path, flag}, draft.sandbox); });
    draft.source += fmt::format("\n{} {}", flag, path);
    if (draft.sandbox.own_location.empty()) draft.sandbox.own_location = flag;
  }
}

// For a provider that has none of its own.
void find_hosts(CredentialSpec& spec, const PolicyDraft& draft, PolicyInputs& inputs, const HostFacts& host) {
  if (const std::string& name = spec.provider->registry; !name.empty()) {
    about(fmt::format("{}: it has no `hosts`, and {} cannot name its registry", spec.location, name), [&] {
      const Ecosystem& ecosystem = require_ecosystem(name);
      const Destination registry =
          Registry::parse(ecosystem, registries_of(ecosystem, inputs, host).front()).base.destination;
      if (registry.scheme != Scheme::https) fail("it is not an https:// URL");
      spec.hosts.push_back(HostPattern::parse(registry.authority(), Ports::every));
    });
  }
  for (const Rule& rule : draft.allow) {
    if (spec.provider->service.empty() || rule.conditions.empty() ||
        rule.conditions.front()->service != spec.provider->service)
      continue;
    spec.hosts.insert(spec.hosts.end(), rule.hosts.begin(), rule.hosts.end());
    spec.hosts_are_known = spec.hosts_are_known || rule.unsafe_wildcard;
  }
}

std::vector<Rule> with_parts(std::vector<Rule> rules) {
  std::vector<Rule> all;
  for (Rule& rule : rules) {
    std::vector<Rule> parts = std::exchange(rule.parts, {});
    for (Rule& part : parts) {
      Rule own = std::exchange(part, rule);
      part.hosts = std::move(own.hosts);
      part.paths = std::move(own.paths);
      part.conditions = std::move(own.conditions);
      std::ranges::copy(own.redirects_to, std::back_inserter(part.redirects_to));
      part.is_part = true;
    }
    all.push_back(std::move(rule));
    std::ranges::move(parts, std::back_inserter(all));
  }
  return all;
}

}  // namespace

PolicyPtr make_policy(PolicyDraft draft) {
  draft.allow = with_parts(std::move(draft.allow));
  yield_later_hosts(draft);
  set_asking_apart(draft);
  PolicyPtr policy = std::make_shared<const Policy>(std::move(draft));
  reject_conflicts(*policy);
  return policy;
}

PolicyPtr assemble_policy(PolicyInputs& inputs, const HostFacts& host) {
  PolicyDraft draft = read_policy(inputs, host);
  Errors errors;
  for (const std::string& rule : inputs.allow) errors.attempt([&] { add_flag(draft, "allow", rule); });
  for (const std::string& rule : inputs.ask) errors.attempt([&] { add_flag(draft, "ask", rule); });
  for (const std::string& rule : inputs.deny) errors.attempt([&] { add_flag(draft, "deny", rule); });
  errors.raise();
  for (const std::string& text : inputs.forwards) {
    draft.forwards.push_back(about("--forward", [&] { return Forward::parse(text, "--forward " + text); }));
    draft.source += "\n--forward " + text;
  }
  if (!inputs.unlisted.empty()) draft.source += "\n--unlisted " + inputs.unlisted;
  for (const std::string& name : inputs.providers) draft.source += "\n--credential " + lower(name);
  add_file_flags(draft, FileAccess::hidden, "--hide", inputs.hidden);
  add_file_flags(draft, FileAccess::read_only, "--read-only", inputs.read_only);
  add_file_flags(draft, FileAccess::writable, "--writable", inputs.writable);
  if (inputs.observes) draft.observing = {observing_rule()};
  if (inputs.observes) draft.source += "\n--observe";
  for (Rule& rule : draft.allow) {
    if (rule.find<PackageRule>() != nullptr) complete_packages(rule, inputs, host);
  }
  for (CredentialSpec& spec : draft.credentials) {
    if (spec.hosts.empty()) find_hosts(spec, draft, inputs, host);
  }
  draft.settings += join(inputs.providers, " ");
  for (const auto& [name, urls] : inputs.registries) draft.settings += name + join(urls, " ");
  for (const auto& [path, text] : inputs.lockfiles) draft.settings += path + sha256_hex(text);
  return make_policy(std::move(draft));
}

}  // namespace outgate
