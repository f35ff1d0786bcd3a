#include "policy/load/assemble.hpp"

#include "base/error.hpp"
#include "policy/load/load.hpp"

namespace outgate {
namespace {

const std::vector<std::string>& registries_of(const Ecosystem& ecosystem, PolicyInputs& inputs,
                                              const HostFacts& host) {
  std::vector<std::string>& urls = inputs.registries[std::string(ecosystem.name)];
  if (urls.empty()) urls = host.registries(ecosystem);
  return urls;
}

void complete_packages(Rule& rule, PolicyInputs& inputs, const HostFacts& host) {
  PackageRule& packages = *rule.packages;
  packages.is_hosts_own = packages.registries.empty();
  if (packages.is_hosts_own) {
    about(fmt::format("{}: it has no `registry`, and this host's {} cannot name one", rule.location,
                      packages.ecosystem->name),
          [&] {
            for (const std::string& url : registries_of(*packages.ecosystem, inputs, host))
              rule.add_registry(url);
          });
  }
  if (packages.lockfile.empty()) return;
  about(rule.location, [&] {
    if (!inputs.lockfiles.contains(packages.lockfile))
      inputs.lockfiles.emplace(packages.lockfile, host.lockfile(packages.lockfile));
    packages.pins =
        Pins::parse(*packages.ecosystem, inputs.lockfiles.at(packages.lockfile), packages.lockfile);
  });
}

}  // namespace

PolicyPtr assemble_policy(PolicyInputs& inputs, const HostFacts& host) {
  PolicyDraft draft = read_policy(inputs.text, inputs.name, inputs.has_sources);
  for (const std::string& rule : inputs.allow) draft.add_flag(Effect::allow, rule);
  for (const std::string& rule : inputs.deny) draft.add_flag(Effect::deny, rule);
  for (const std::string& name : inputs.providers) about("--credential", [&] { draft.add_provider(name); });
  draft.observes = inputs.observes;
  if (draft.observes) draft.source += "\n--observe";
  for (Rule& rule : draft.allow) {
    if (rule.packages) complete_packages(rule, inputs, host);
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
  return std::make_shared<const Policy>(std::move(draft));
}

}  // namespace outgate
