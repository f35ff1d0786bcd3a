#include "policy/packages/package_rule.hpp"

#include "base/encoding.hpp"
#include "policy/yaml/document.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

Glob parse_name_pattern(const Ecosystem& ecosystem, std::string_view text) {
  if (!is_made_of(text, "-._~+@:/*") || text.find('@', 1) != std::string_view::npos)
    fail("`{}` is not a package's name; `only` takes names without versions, where `*` is any text", text);
  return {ecosystem.canonical != nullptr ? ecosystem.canonical(text) : std::string(text), Glob::kNoSeparator};
}

PackageRule& add_packages(std::string_view name, bool has_registry, Rule& rule) {
  const auto packages = std::make_shared<PackageRule>(require_ecosystem(name));
  rule.conditions.push_back(packages);
  rule.methods = {"GET"};
  for (const std::string_view url : split_words(has_registry ? "" : packages->ecosystem->registries, " "))
    packages->add_registry(url, rule);
  return *packages;
}

void read_packages(const Node& node, Rule& rule) {
  const Node* registries = node.find("registry");
  const Node* indexes = node.find("index");
  PackageRule& packages = *node.require("packages").read([&](std::string_view name) {
    return &add_packages(name, registries != nullptr || indexes != nullptr, rule);
  });
  const Ecosystem& ecosystem = *packages.ecosystem;
  if (indexes != nullptr && &ecosystem != &kPypi)
    indexes->reject("`index` is only for pypi; write `registry`");
  for (const Node* list : {registries, indexes}) {
    for (const Node& item : list != nullptr ? list->items() : std::vector<Node>())
      item.read([&](std::string_view text) { packages.add_registry(text, rule, list == indexes); });
  }
  if (const Node* only = node.find("only")) {
    for (const Node& item : only->items())
      packages.only.push_back(item.read(std::bind_front(parse_name_pattern, std::cref(ecosystem))));
  }
  if (const Node* lockfile = node.find("lockfile")) {
    if (!Pins::can_read(ecosystem))
      lockfile->reject("`lockfile` is for npm, pypi, cargo, go and rubygems; use `only`");
    packages.lockfile = lockfile->text();
  }
  if (const Node* age = node.find("min_age")) {
    if (!ecosystem.why_no_min_age.empty())
      age->reject(fmt::format("`min_age` cannot hold for {}: {}; remove it", ecosystem.name,
                              ecosystem.why_no_min_age));
    packages.min_age = age->read(parse_duration);
  }
}

}  // namespace

extern const RuleKind kPackagesKind{
    .key = "packages",
    .read = read_packages,
    .own_keys =
        "packages registry index only lockfile min_age credential redirects_to unsafe_wildcard addresses to "
        "upload",
    .read_short = [](std::string_view name, Rule& rule) { add_packages(name, false, rule); },
    .implies_credential = true,
    .take_over = take_over_download};

PackageRule::PackageRule(const Ecosystem& which) : Condition(kPackagesKind), ecosystem(&which) {}

void PackageRule::add_registry(std::string_view text, Rule& rule, bool is_whole) {
  const Url& base = registries.emplace_back(Registry::parse(*ecosystem, text, is_whole)).base;
  rule.add_host(Url{base.destination, ""}.text());
  rule.add_path(base.target + "**");
  rule.check_hosts();
  const auto is_public = [&](const Registry& one) {
    return is_word_of(one.base.text(), ecosystem->registries);
  };
  if (is_public(registries.back()) && std::ranges::count_if(registries, is_public) == 1)
    add_secure_hosts(ecosystem->file_hosts, rule.redirects_to);
}

Registry Registry::parse(const Ecosystem& ecosystem, std::string_view text, bool is_whole) {
  if (text.starts_with("sparse+")) text = cut(text, "+").after;
  if (contains(cut(cut(text, "://").after, "/").before, "@") ||
      (&ecosystem == &kConda && contains(text, "/t/")))
    fail("a registry's URL cannot hold a password or a token; give that under `credentials`");
  std::optional<Url> url =
      Url::parse(contains(text, "://") ? std::string(text) : fmt::format("https://{}", text));
  if (!url || url->target.find_first_of("?#*") != std::string::npos || !package_segments(url->target))
    fail("`{}` is not a registry's URL; write one such as https://mirror.example.com/repository/",
         cut(text, "?").before);
  const bool has_slash = text.ends_with('/') && (is_whole || text.ends_with(ecosystem.last_folder));
  url->target = percent_encode(url->target, "/%:@!$&'()+,=");
  if (!url->target.ends_with('/')) url->target += '/';
  if (!url->target.ends_with(ecosystem.last_folder) && !is_whole) url->target += ecosystem.last_folder;
  std::string_view root = url->target;
  if (root.ends_with('/' + std::string(ecosystem.last_folder)))
    root.remove_suffix(ecosystem.last_folder.size());
  const std::string whole = url->text();
  return {.base = *url,
          .root = std::string(root),
          .spelling = whole.substr(0, whole.size() - (has_slash ? 0 : 1)),
          .is_whole = is_whole,
          .folders = *package_segments(url->target),
          .key = fmt::format("{} {}", ecosystem.name, whole)};
}

Refusal PackageRule::check(const Package& package) const {
  if (package.name.empty()) return {};
  if (min_age && package.is_beside && package.kind == Package::Kind::metadata)
    return {Reason::package_not_allowed,
            "under `min_age`, a project's versions are only in its page of the index"};
  if (!only.empty() && !any_matches(only, package.name)) {
    const auto is_kin = [&](const Glob& pattern) {
      return pattern.text().starts_with(package.name + '/') || package.name.starts_with(pattern.text() + '/');
    };
    return {Reason::package_not_allowed,
            fmt::format("the package {} is not one of those allowed", package.name),
            "to allow it, list it under the rule's `only`",
            ecosystem->probes_names && std::ranges::any_of(only, is_kin)};
  }
  if (!pins || pins->has(package.name, package.version)) return {};
  return {Reason::package_not_allowed,
          fmt::format("{} is not in the lockfile", trim(package.name + ' ' + package.version)),
          fmt::format("{} is read when the policy is loaded", lockfile)};
}

bool PackageRule::names_host_of(const Package& package) const {
  if (pins && pins->has(package.name, package.version)) return true;
  return std::ranges::any_of(only, [&](const Glob& pattern) {
    return pattern.matches(package.name) && !contains(cut(pattern.text(), "/").before, "*");
  });
}

std::optional<std::vector<std::string>> package_segments(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view raw : split(path, "/")) {
    std::string segment = percent_decode(raw);
    if (segment.empty() || segment == ".") continue;
    if (segment == ".." || segment.find_first_of(";?#%\\\"<>") != std::string::npos ||
        std::ranges::any_of(segment, is_control))
      return std::nullopt;
    segments.push_back(std::move(segment));
  }
  return segments;
}

bool PackageRule::spells_out(const Package& package) const {
  return package.kind == Package::Kind::listing && package.version.empty() &&
         (pins || std::ranges::count(only, package.name, &Glob::text) > 0);
}

}  // namespace outgate
