#include "cli/options.hpp"

#include "base/text.hpp"
#include "certs/roots.hpp"
#include "cli/host_registries.hpp"
#include "identity/command.hpp"
#include "policy/conflicts.hpp"
#include "policy/load.hpp"
#include "proxy/dialer.hpp"

namespace outgate {
namespace {

constexpr size_t kLargestPolicy = 4 * kMiB;
constexpr size_t kLargestHostsFile = 64 * kMiB;
constexpr uint16_t kDnsPort = 53;

constexpr size_t kLargestLockfile = 64 * kMiB;

HostPattern npm_registry() {
  const Destination registry = Registry::parse(kNpm, host_registries(kNpm).front()).base.destination;
  if (registry.scheme != Scheme::https) fail("it is not an https:// URL");
  return HostPattern::parse(registry.authority(), Ports::every);
}

void complete_packages(Rule& rule, const std::filesystem::path& folder) {
  PackageRule& packages = *rule.packages;
  packages.is_hosts_own = packages.registries.empty();
  if (packages.is_hosts_own) {
    for_flag(fmt::format("{}: it has no `registry`, and this host's {} cannot name one", rule.place,
                         packages.ecosystem->name),
             [&] {
               for (const std::string& url : host_registries(*packages.ecosystem)) rule.add_registry(url);
             });
  }
  if (packages.lockfile.empty()) return;
  const std::string path = folder / packages.lockfile;
  packages.pins = for_flag(
      rule.place, [&] { return Pins::parse(*packages.ecosystem, read_file(path, kLargestLockfile), path); });
}

// As in curl, the lower-case variable comes first.
std::string proxy_variable(const std::string& name) {
  const std::string value = environment_value(lower(name));
  return value.empty() ? environment_value(name) : value;
}

std::optional<CompanyProxy> load_proxy(const std::optional<std::string>& flag, const std::string& variable) {
  const std::string url = flag.value_or(proxy_variable(variable));
  if (url.empty() || url == "none") return std::nullopt;
  return for_flag(flag ? "--upstream-proxy" : variable + " (--upstream-proxy none ignores it)",
                  [&] { return CompanyProxy::parse(url); });
}

}  // namespace

CompanyProxies load_company_proxies(const std::optional<std::string>& flag) {
  CompanyProxies proxies;
  proxies.for_http = load_proxy(flag, "HTTP_PROXY");
  proxies.for_others = load_proxy(flag, "HTTPS_PROXY");
  proxies.set_exceptions(proxy_variable("NO_PROXY"));
  return proxies;
}

std::vector<std::string> describe_what_is_given_up(const Policy& policy, const CompanyProxies& proxies) {
  std::vector<std::string> lines = find_weakened_rules(policy);
  for (const Rule& rule : policy.allow.rules()) {
    if (!rule.packages || !rule.packages->is_hosts_own) continue;
    for (const Registry& registry : rule.packages->registries)
      lines.push_back(fmt::format("{}: this host's {} uses {}", rule.place, rule.packages->ecosystem->name,
                                  registry.base.text()));
  }
  if (const std::optional<CompanyProxy>& proxy = proxies.for_others ? proxies.for_others : proxies.for_http) {
    lines.push_back(fmt::format(
        "the company proxy {} resolves names itself, so the addresses behind them are not checked",
        proxy->server.authority()));
  }
  return lines;
}

PolicyPtr load_policy(const PolicyOptions& options) {
  PolicyDraft draft =
      options.file ? read_policy(read_file(*options.file, kLargestPolicy), *options.file) : PolicyDraft();
  for (const std::string& rule : options.allow) draft.add_flag(Effect::allow, rule);
  for (const std::string& rule : options.deny) draft.add_flag(Effect::deny, rule);
  for (const std::string& name : options.providers)
    for_flag("--credential", [&] { draft.add_provider(name); });
  for (Rule& rule : draft.allow) {
    if (rule.packages) complete_packages(rule, policy_folder(options));
  }
  for (CredentialSpec& spec : draft.credentials) {
    if (spec.hosts.empty())
      spec.hosts.push_back(
          for_flag(spec.place + ": it has no `hosts`, and npm cannot name its registry", npm_registry));
  }
  return std::make_shared<const Policy>(std::move(draft));
}

UpstreamSettings load_upstream_settings(const UpstreamOptions& options, const std::string& host_roots) {
  UpstreamSettings settings{.proxies = load_company_proxies(options.proxy)};
  settings.resolver.hosts =
      parse_hosts_file(read_file_if_present("/etc/hosts", kLargestHostsFile).value_or(""));
  settings.resolver.search_suffixes =
      find_search_suffixes(read_file_if_present("/etc/resolv.conf", kMiB).value_or(""));
  if (options.resolver) {
    settings.resolver.server = Endpoint::parse(*options.resolver, kDnsPort);
    if (!settings.resolver.server)
      fail("--resolver: `{}` is not ADDRESS or ADDRESS:PORT; give it by number", *options.resolver);
  }
  for (const std::string& text : options.permitted) {
    const std::optional<Cidr> range = Cidr::parse(text);
    if (!range) fail("--allow-address: `{}` is not an address range; write one such as 10.20.0.0/16", text);
    settings.permitted.push_back(*range);
  }
  std::string roots = host_roots;
  for (const std::string& path : options.ca_files)
    roots += for_flag("--upstream-ca", [&] { return read_extra_roots(path); });
  settings.roots = std::make_shared<TrustStore>(std::move(roots));
  return settings;
}

std::filesystem::path policy_folder(const PolicyOptions& options) {
  std::error_code error;
  if (!options.file || !std::filesystem::is_regular_file(*options.file, error)) return {};
  return std::filesystem::path(*options.file).parent_path();
}

}  // namespace outgate
