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
    if (!inputs.lockfiles.contains(packages.lockfile))
      inputs.lockfiles.emplace(packages.lockfile, host.lockfile(packages.lockfile));
    packages.pins =
        Pins::parse(*packages.ecosystem, inputs.lockfiles.at(packages.lockfile), packages.lockfile);
  });
  rule.conditions = {std::make_shared<PackageRule>(std::move(packages))};
}

void add_flag(PolicyDraft& draft, Effect effect, std::string_view text) {
  const std::string flag = fmt::format("--{} '{}'", effect == Effect::allow ? "allow" : "deny", text);
  (effect == Effect::allow ? draft.allow : draft.deny).push_back(about(flag, [&] {
    return parse_short_rule(text, effect, flag);
  }));
  draft.source += '\n' + flag;
}

void add_provider(PolicyDraft& draft, const Provider& provider) {
  const std::string flag = fmt::format("--credential {}", provider.name);
  if (std::ranges::count(draft.credentials, provider.name, &CredentialSpec::name) > 0)
    fail("there is a credential named `{}` already", provider.name);
  draft.credentials.push_back(CredentialSpec::of_provider(std::string(provider.name), flag, provider));
  draft.source += '\n' + flag;
}

}  // namespace

PolicyPtr make_policy(PolicyDraft draft) {
  yield_later_hosts(draft);
  PolicyPtr policy = std::make_shared<const Policy>(std::move(draft));
  reject_conflicts(*policy);
  return policy;
}

PolicyPtr assemble_policy(PolicyInputs& inputs, const HostFacts& host) {
  PolicyDraft draft = read_policy(inputs.text, inputs.name, inputs.has_sources);
  Errors errors;
  for (const std::string& rule : inputs.allow) errors.attempt([&] { add_flag(draft, Effect::allow, rule); });
  for (const std::string& rule : inputs.deny) errors.attempt([&] { add_flag(draft, Effect::deny, rule); });
  errors.raise();
  for (const std::string& text : inputs.forwards) {
    draft.forwards.push_back(about("--forward", [&] { return Forward::parse(text, "--forward " + text); }));
    draft.source += "\n--forward " + text;
  }
  if (!inputs.unlisted.empty()) {
    draft.explains_unlisted = about("--unlisted", [&] { return parse_explains(inputs.unlisted); });
    draft.source += "\n--unlisted " + inputs.unlisted;
  }
  for (const std::string& name : inputs.providers)
    about("--credential", [&] { add_provider(draft, require_provider(name)); });
  if (inputs.observes) draft.observing = {observing_rule()};
  if (inputs.observes) draft.source += "\n--observe";
  for (Rule& rule : draft.allow) {
    if (rule.find<PackageRule>() != nullptr) complete_packages(rule, inputs, host);
  }
  for (CredentialSpec& spec : draft.credentials) {
    if (!spec.hosts.empty()) continue;
    about(spec.location + ": it has no `hosts`, and npm cannot name its registry", [&] {
      const Destination registry =
          Registry::parse(kNpm, registries_of(kNpm, inputs, host).front()).base.destination;
      if (registry.scheme != Scheme::https) fail("it is not an https:// URL");
      spec.hosts.push_back(HostPattern::parse(registry.authority(), Ports::every));
    });
  }
  draft.settings += join(inputs.providers, " ");
  for (const auto& [name, urls] : inputs.registries) draft.settings += name + join(urls, " ");
  for (const auto& [path, text] : inputs.lockfiles) draft.settings += path + sha256_hex(text);
  return make_policy(std::move(draft));
}

}  // namespace outgate
