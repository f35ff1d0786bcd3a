#include "cli/options.hpp"

#include "base/encoding.hpp"
#include "base/paths.hpp"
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

std::string resolve(const std::string& named_in, const std::string& path) {
  if (named_in.empty()) return path;
  const std::string given = path.starts_with("~/") ? expand_path(path).value_or(path) : path;
  return folder_of(named_in) / (given.starts_with("./") ? given.substr(2) : given);
}

std::string read_lockfile(const std::string& named_in, const std::string& path) {
  return read_file(folder_of(named_in) / path, kMaxLockfileSize);
}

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
  for (const Rule& rule : policy.opening_rules()) {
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

std::vector<std::string> skip_sandbox_keys(const Policy& policy) {
  reject_sandbox_keys(policy.sandbox);
  std::vector<std::string> lines;
  lines.reserve(policy.sandbox.profiles.size());
  for (const std::string& profile : policy.sandbox.profiles)
    lines.push_back(profile + ": its `files` and `environment` are skipped, since the runtime owns those");
  return lines;
}

PolicyFile PolicyReader::read(const std::string& named_in, const std::string& path) {
  const std::string whole = resolve(named_in, path);
  std::error_code error;
  if (!named_in.empty() && !std::filesystem::is_regular_file(whole, error)) {
    fail("there is no file {} to include; a path starts at the file that names it{}", printable(whole),
         is_one_of(path, profile_names()) ? fmt::format(". For the profile, write `profile:{}`", path) : "");
  }
  add_once(paths, whole);
  for (const PolicyFile& file : seen_) {
    if (std::filesystem::equivalent(file.name, whole, error)) return file;
  }
  return seen_.emplace_back(PolicyFile{whole, read_file(whole, kMaxPolicySize)});
}

LoadedPolicy load_policy(const PolicyOptions& options) {
  LoadedPolicy loaded{{.allow = options.allow,
                       .deny = options.deny,
                       .providers = options.providers,
                       .observes = options.observes,
                       .forwards = options.forwards,
                       .unlisted = options.unlisted.value_or(""),
                       .hidden = options.hidden,
                       .read_only = options.read_only,
                       .writable = options.writable,
                       .ask = options.ask}};
  PolicyReader reader;
  const auto policy = std::bind_front(&PolicyReader::read, &reader);
  for (const std::string& file : options.files) {
    if (!reader.paths.empty() || file.starts_with(kProfilePrefix)) {
      loaded.inputs.includes.push_back(file);
    } else {
      loaded.inputs.text = policy("", file).text;
      loaded.inputs.name = file;
    }
  }
  for (const std::string& name : options.profiles)
    loaded.inputs.includes.push_back(std::string(kProfilePrefix) + name);
  loaded.policy = assemble_policy(loaded.inputs, {host_registries, read_lockfile, policy, has_secret});
  loaded.paths = std::move(reader.paths);
  return loaded;
}

PolicyPtr load_policy_text(const std::string& text, const std::string& file) {
  PolicyReader reader;
  PolicyInputs inputs{text, file};
  return assemble_policy(
      inputs, {host_registries, read_lockfile, std::bind_front(&PolicyReader::read, &reader), has_secret});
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

}  // namespace outgate
