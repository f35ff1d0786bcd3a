#include "service/environment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "base/file.hpp"
#include "policy/packages/package_rule.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// Those of rules for every package come first.
std::vector<const Registry*> registries_of(const Policy& policy, const Ecosystem& ecosystem) {
  std::vector<const Registry*> found;
  for (const bool narrowed : {false, true}) {
    for (const Rule& rule : policy.opening_rules()) {
      const auto* packages = rule.find<PackageRule>();
      if (packages == nullptr || packages->ecosystem != &ecosystem || packages->only.empty() == narrowed)
        continue;
      for (const Registry& registry : packages->registries) {
        const auto is_same = [&](const Registry* other) { return other->key == registry.key; };
        if (std::ranges::none_of(found, is_same)) found.push_back(&registry);
      }
    }
  }
  return found;
}

std::vector<std::string> urls_of(const Policy& policy, const Ecosystem& ecosystem) {
  std::vector<std::string> urls;
  for (const Registry* registry : registries_of(policy, ecosystem)) urls.push_back(registry->base.text());
  return urls;
}

// As the user wrote them. The public one is spelt as pip and uv have it.
std::vector<std::string> python_indexes(const Policy& policy) {
  std::vector<std::string> urls;
  for (const Registry* registry : registries_of(policy, kPypi)) {
    const bool is_public = is_word_of(registry->base.text(), kPypi.registries);
    urls.emplace_back(is_public ? trim(registry->spelling, "/") : registry->spelling);
  }
  return urls;
}

// Where a channel that is given by name is looked for. Empty if the client knows, or if there is no one
// place.
std::string conda_alias(const Policy& policy) {
  std::set<std::string> parents;
  for (const Rule& rule : policy.opening_rules()) {
    const auto* packages = rule.find<PackageRule>();
    if (packages == nullptr || packages->ecosystem != &kConda) continue;
    if (packages->is_hosts_own) return "";
    for (const Registry& registry : packages->registries) {
      const std::string url = registry.base.text();
      if (registry.base.target != "/") parents.insert(url.substr(0, url.rfind('/', url.size() - 2)));
    }
  }
  return parents.size() == 1 ? *parents.begin() : "";
}

// The first registry, unless it is the public one, which clients use unprompted.
const Registry* mirror_of(const Policy& policy, const Ecosystem& ecosystem) {
  const std::vector<const Registry*> all = registries_of(policy, ecosystem);
  return all.empty() || contains(ecosystem.registries, all.front()->base.text()) ? nullptr : all.front();
}

// Cargo takes a replacement for crates.io only from a file, and a mount needs one to stand on.
void add_cargo_file(const Registry& mirror, MountPlan& plan) {
  const std::string own_home = environment_value("CARGO_HOME");
  const fs::path home =
      own_home.empty() ? fs::path(environment_value("HOME")) / ".cargo" : fs::path(own_home);
  const fs::path path = home / "config.toml";
  if (!home.is_absolute()) return;
  std::error_code error;
  fs::create_directories(home, error);
  // An earlier sandbox may have left a link here, to a file that this one must not read.
  const Fd file(open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1) return;
  const std::string own = read_all(file.get(), kMiB, path.string());
  if (contains(own, "source.crates-io")) return;
  plan.provide(
      "cargo.toml",
      fmt::format(
          "{}\n[source.crates-io]\nreplace-with = \"outgate\"\n[source.outgate]\nregistry = \"sparse+{}\"\n",
          own, mirror.base.text()),
      {path});
}

}  // namespace

std::vector<std::string> registry_variables(const Policy& policy) {
  std::vector<std::string> variables;
  const auto set = [&](std::string_view names, std::string_view value) {
    for (const std::string_view name : split(names, " "))
      variables.push_back(fmt::format("{}={}", name, value));
  };
  if (const std::vector<std::string> urls = urls_of(policy, kNpm); !urls.empty()) {
    set("npm_config_registry pnpm_config_registry YARN_REGISTRY YARN_NPM_REGISTRY_SERVER BUN_CONFIG_REGISTRY",
        urls.front());
    set("COREPACK_NPM_REGISTRY", trim(urls.front(), "/"));
  }
  if (const std::vector<std::string> urls = python_indexes(policy); !urls.empty()) {
    set("PIP_INDEX_URL UV_DEFAULT_INDEX", urls.front());
    if (urls.size() > 1) set("PIP_EXTRA_INDEX_URL UV_INDEX", join(std::span(urls).subspan(1), " "));
  }
  if (std::vector<std::string> urls = urls_of(policy, kGo); !urls.empty()) {
    std::erase(urls, "https://sum.golang.org/");
    set("GOPROXY", join(urls, ","));
  }
  if (std::vector<std::string> urls = urls_of(policy, kConda); !urls.empty()) {
    for (std::string& url : urls) url.pop_back();
    set("CONDA_CHANNELS", join(urls, ","));
    if (const std::string alias = conda_alias(policy); !alias.empty())
      set("CONDA_CHANNEL_ALIAS MAMBA_CHANNEL_ALIAS", alias);
  }
  if (const Registry* mirror = mirror_of(policy, kRubygems)) set("BUNDLE_MIRROR__ALL", mirror->base.text());
  return variables;
}

std::string git_remote_settings(const Policy& policy) {
  std::map<std::string, std::string> sites;  // By host.
  for (const Rule& rule : policy.opening_rules()) {
    if (!rule.has_kind([](const RuleKind& kind) { return kind.key == "git"; })) continue;
    const HostPattern& pattern = rule.hosts.front();
    const Scheme scheme = pattern.scheme().value_or(Scheme::https);
    const HostName host =
        pattern.range() ? HostName(pattern.range()->first()) : HostName::parse(pattern.fixed_part()).value();
    const auto is_tunnel = [](const RuleSet::Entry& entry) { return entry.rule->tunnel == Tunnel::tcp; };
    if (!sites.contains(host.url_text()) && std::ranges::none_of(policy.allow.for_host(host), is_tunnel))
      sites.emplace(host.url_text(),
                    Url{{scheme, host, pattern.port().value_or(default_port(scheme))}, "/"}.text());
  }
  std::vector<std::string> settings;
  for (const auto& [host, site] : sites) {
    for (const char* form :
         {"git@{}:", "git@{}:/", "ssh://{}/", "ssh://git@{}/", "ssh://git@{}:22/", "git+ssh://git@{}/"})
      settings.push_back(fmt::format("'url.{}.insteadOf={}'", site, fmt::format(fmt::runtime(form), host)));
  }
  // A variable has 128 KiB at most.
  constexpr size_t kMaxSettings = 96;
  settings.resize(std::min(settings.size(), kMaxSettings));
  return join(settings, " ");
}

std::vector<std::string> add_registry_files(const Policy& policy, MountPlan& plan) {
  std::vector<std::string> variables;
  if (const Registry* mirror = mirror_of(policy, kCargo)) add_cargo_file(*mirror, plan);
  if (const Registry* mirror = mirror_of(policy, kRubygems))
    variables.push_back("GEMRC=" +
                        plan.provide("gemrc", fmt::format(":sources: [\"{}\"]\n", mirror->base.text()), {}));
  if (const Registry* mirror = mirror_of(policy, kMaven)) {
    const std::string settings = fmt::format(
        "<settings><mirrors><mirror><id>outgate</id><mirrorOf>*</mirrorOf><url>{}</url></mirror></mirrors></"
        "settings>\n",
        mirror->base.text());
    variables.push_back("MAVEN_ARGS=--global-settings " +
                        plan.provide("settings.xml", settings, {"/etc/maven/settings.xml"}));
  }
  if (const Registry* mirror = mirror_of(policy, kOci); mirror != nullptr && mirror->base.target == "/v2/") {
    const std::string settings = fmt::format(
        "unqualified-search-registries = [\"{0}\"]\n[[registry]]\nprefix = \"docker.io\"\nlocation = "
        "\"{0}\"\n",
        mirror->base.destination.authority());
    variables.push_back("CONTAINERS_REGISTRIES_CONF=" +
                        plan.provide("registries.conf", settings, {"/etc/containers/registries.conf"}));
  }
  return variables;
}

}  // namespace outgate
