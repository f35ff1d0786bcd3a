#include "policy/packages/package_rule.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {

Registry Registry::parse(const Ecosystem& ecosystem, std::string_view text) {
  if (text.starts_with("sparse+")) text = cut(text, "+").after;
  if (contains(cut(cut(text, "://").after, "/").before, "@") ||
      (&ecosystem == &kConda && contains(text, "/t/")))
    fail("a registry's URL cannot hold a password or a token; give that under `credentials`");
  std::optional<Url> url =
      Url::parse(contains(text, "://") ? std::string(text) : fmt::format("https://{}", text));
  if (!url || url->target.find_first_of("?#*") != std::string::npos || !package_segments(url->target))
    fail("`{}` is not a registry's URL; write one such as https://mirror.example.com/repository/",
         cut(text, "?").before);
  if (!url->target.ends_with('/')) url->target += '/';
  if (!url->target.ends_with(ecosystem.last_folder)) url->target += ecosystem.last_folder;
  return {*url, *package_segments(url->target), fmt::format("{} {}", ecosystem.name, url->text())};
}

Refusal PackageRule::check(const Package& package) const {
  if (package.name.empty()) return {};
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
  return std::ranges::any_of(only, [&](const Glob& pattern) {
    return pattern.matches(package.name) && !contains(cut(pattern.text(), "/").before, "*");
  });
}

std::optional<std::vector<std::string>> package_segments(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view raw : split(path, "/")) {
    std::string segment = percent_decode(raw);
    if (segment.empty() || segment == ".") continue;
    if (segment == ".." || !is_made_of(segment, "-._~+!@:/=,")) return std::nullopt;
    segments.push_back(std::move(segment));
  }
  return segments;
}

bool PackageRule::spells_out(const Package& package) const {
  return package.kind == Package::Kind::listing && package.version.empty() &&
         (pins || std::ranges::count(only, package.name, &Glob::text) > 0);
}

}  // namespace outgate
