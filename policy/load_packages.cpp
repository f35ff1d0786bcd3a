
#include "base/text.hpp"
#include "policy/load/parts.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

Glob parse_name_pattern(const Ecosystem& ecosystem, std::string_view text) {
  if (!is_made_of(text, "-._~+@:/*") || text.find('@', 1) != std::string_view::npos)
    fail("`{}` is not a package's name; `only` takes names without versions, where `*` is any text", text);
  return {ecosystem.canonical != nullptr ? ecosystem.canonical(text) : std::string(text), Glob::kNoSeparator};
}

}  // namespace

void read_packages(const Node& node, Rule& rule) {
  node.permit_keys({"packages", "registry", "only", "lockfile", "min_age", "credential", "redirects_to",
                    "unsafe_wildcard", "addresses", "to", "upload"},
                   "a `packages` rule");
  const Ecosystem& ecosystem =
      *node.require("packages").read([](std::string_view name) { return &require_ecosystem(name); });
  rule.set_packages(ecosystem);
  PackageRule& packages = *rule.packages;
  if (const Node* registries = node.find("registry")) {
    for (const Node& item : registries->items())
      item.read([&](std::string_view text) { rule.add_registry(text); });
  } else {
    rule.add_public_registries();
  }
  if (const Node* only = node.find("only")) {
    for (const Node& item : only->items())
      packages.only.push_back(
          item.read([&](std::string_view text) { return parse_name_pattern(ecosystem, text); }));
  }
  if (const Node* lockfile = node.find("lockfile")) {
    if (&ecosystem != &kNpm && &ecosystem != &kPypi)
      lockfile->reject(
          "`lockfile` reads only a package-lock.json for npm and a requirements.txt for pypi; use `only`");
    packages.lockfile = lockfile->text();
  }
  if (const Node* age = node.find("min_age")) {
    if (!ecosystem.why_no_min_age.empty())
      age->reject(fmt::format("`min_age` cannot hold for {}: {}; remove it", ecosystem.name,
                              ecosystem.why_no_min_age));
    packages.min_age = age->read(parse_duration);
  }
}

}  // namespace outgate
