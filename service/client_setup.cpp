#include "service/environment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/file.hpp"
#include "policy/packages/package_rule.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// Those of rules for every package come first.
std::vector<const Registry*> registries_of(const Policy& policy, const Ecosystem& ecosystem) {
  std::vector<const Registry*> found;
  for (const bool narrowed : {false, true}) {
    for (const Rule& rule : policy.allow.rules()) {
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
  if (const std::vector<std::string> urls = urls_of(policy, kPypi); !urls.empty()) {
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
    if (registries_of(policy, kConda).front()->base.target != "/")
      set("CONDA_CHANNEL_ALIAS MAMBA_CHANNEL_ALIAS", urls.front().substr(0, urls.front().rfind('/')));
  }
  if (const Registry* mirror = mirror_of(policy, kRubygems)) set("BUNDLE_MIRROR__ALL", mirror->base.text());
  return variables;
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
