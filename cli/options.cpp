#include "cli/options.hpp"

#include "base/text.hpp"
#include "certs/roots.hpp"
#include "policy/packages/package_rule.hpp"
#include "policy/validate/validate.hpp"
#include "proxy/upstream/dialer.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxPolicySize = 4 * kMiB;
constexpr size_t kMaxHostsFileSize = 64 * kMiB;
constexpr uint16_t kDnsPort = 53;

constexpr size_t kMaxLockfileSize = 64 * kMiB;

// As in curl, the lower-case variable comes first.
std::string proxy_variable(const std::string& name) {
  const std::string value = environment_value(lower(name));
  return value.empty() ? environment_value(name) : value;
}

std::optional<CompanyProxy> load_proxy(const std::optional<std::string>& flag, const std::string& variable) {
  const std::string url = flag.value_or(proxy_variable(variable));
  if (url.empty() || url == "none") return std::nullopt;
  return about(flag ? "--upstream-proxy" : variable + " (--upstream-proxy none ignores it)",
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
  if (!policy.observing.rules().empty())
    lines.emplace_back(
        "--observe lets everything reach the public hosts that no rule names; run only what you trust");
  for (const Rule& rule : policy.allow.rules()) {
    const auto* packages = rule.find<PackageRule>();
    if (packages == nullptr || !packages->is_hosts_own) continue;
    for (const Registry& registry : packages->registries)
      lines.push_back(fmt::format("{}: this host's {} uses {}", rule.location, packages->ecosystem->name,
                                  registry.base.text()));
  }
  if (const std::optional<CompanyProxy>& proxy = proxies.for_others ? proxies.for_others : proxies.for_http) {
    lines.push_back(fmt::format(
        "the company proxy {} resolves names itself, so the addresses behind them are not checked",
        proxy->server.authority()));
  }
  return lines;
}

std::vector<std::string> notes_at_start(const Policy& policy, const CompanyProxies& proxies) {
  constexpr size_t kMaxWarnings = 10;
  std::vector<std::string> lines = find_pointless_parts(policy);
  if (lines.size() > kMaxWarnings) {
    lines.resize(kMaxWarnings);
    lines.emplace_back("there are more, which `outgate check` lists");
  }
  for (std::string& line : lines) line.insert(0, "warning: ");
  std::ranges::move(describe_what_is_given_up(policy, proxies), std::back_inserter(lines));
  return lines;
}

LoadedPolicy load_policy(const PolicyOptions& options) {
  LoadedPolicy loaded{{options.file ? read_file(*options.file, kMaxPolicySize) : "",
                       options.file.value_or("policy"), options.allow, options.deny, options.providers,
                       options.observes}};
  loaded.inputs.forwards = options.forwards;
  loaded.inputs.unlisted = options.unlisted.value_or("");
  const auto lockfile = [&](const std::string& path) {
    return read_file(policy_folder(options) / path, kMaxLockfileSize);
  };
  loaded.policy = assemble_policy(loaded.inputs, {host_registries, lockfile});
  return loaded;
}

std::string session_name(const SessionOptions& options) {
  std::string name = options.name.value_or(generate_session_name());
  about("--session", [&] { check_session_name(name); });
  return name;
}

std::optional<std::pair<Authority::Pem, Authority::Pem>> read_ca(const CaOptions& options) {
  if (!options.certificate || !options.key) return std::nullopt;
  const auto read = [](const std::string& path) {
    return Authority::Pem{path, Secret(read_file(path, kMiB))};
  };
  return std::pair{read(*options.certificate), read(*options.key)};
}

Authority make_authority(const CaOptions& options) {
  const auto ca = read_ca(options);
  return ca ? Authority::from_pem(ca->first, ca->second, wall_now()) : Authority::generate(wall_now());
}

RuntimeConfig load_runtime_config(const UpstreamOptions& options, const std::string& host_roots) {
  const Cidr synthetic_range = about("--synthetic-range", [&] {
    return parse_synthetic_range(options.synthetic_range.value_or("198.18.0.0/15"));
  });
  UpstreamSettings settings{.proxies = load_company_proxies(options.proxy)};
  settings.resolver.hosts =
      parse_hosts_file(read_file_if_present("/etc/hosts", kMaxHostsFileSize).value_or(""));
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
    roots += about("--upstream-ca", [&] { return read_extra_roots(path); });
  settings.roots = std::make_shared<TrustStore>(std::move(roots));
  return {std::move(settings), synthetic_range};
}

std::filesystem::path policy_folder(const PolicyOptions& options) {
  std::error_code error;
  if (!options.file || !std::filesystem::is_regular_file(*options.file, error)) return {};
  return std::filesystem::path(*options.file).parent_path();
}

}  // namespace outgate
