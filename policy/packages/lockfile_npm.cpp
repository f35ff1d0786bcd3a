// The lockfiles of npm, pnpm and Yarn.
#include <yaml-cpp/yaml.h>

#include <functional>

#include "base/error.hpp"
#include "base/json.hpp"
#include "policy/packages/lockfile.hpp"
#include "policy/packages/parts.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxYamlValues = 2'000'000;

// Splits `NAME@REST`, where a name can start with `@` too.
Halves cut_after_name(std::string_view text) {
  const size_t at = text.find('@', 1);
  return at == std::string_view::npos ? Halves{text} : Halves{text.substr(0, at), text.substr(at + 1), true};
}

// Version 5 has `[HOST]/NAME/VERSION[_PEERS]`, 6 has `[HOST]/NAME@VERSION[(PEERS)]`, and 9 has
// `NAME@VERSION`.
Halves read_pnpm_key(std::string_view key, std::string_view format) {
  if (format.starts_with('5') || format.starts_with('6')) key = cut(key, "/").after;
  if (!format.starts_with('5')) return cut_after_name(cut(key, "(").before);
  const size_t slash = std::min(key.find('/', key.starts_with('@') ? key.find('/') + 1 : 0), key.size());
  return {key.substr(0, slash), cut(trim(key.substr(slash), "/"), "_").before};
}

// In a folder, in git or at a URL. A registry's package of that name is another's.
bool is_elsewhere(std::string_view version) { return contains(version, ":") || contains(version, "/"); }

std::string text_at(const YAML::Node& map, const char* key) {
  return map && map.IsMap() ? map[key].as<std::string>("") : "";
}

}  // namespace

void Pins::read_javascript(std::string_view text) {
  if (trim(text).starts_with('{')) return read_npm(text);
  if (const Halves mark = cut(text.substr(0, 1024), "# yarn lockfile v"); mark.found) {
    require_version("yarn.lock", trim(cut(mark.after, "\n").before), 1, 1);
    return read_classic_yarn(text);
  }
  if (!contains(text, "lockfileVersion") && !contains(text, "__metadata"))
    fail("{}:1: not valid JSON, and neither a pnpm-lock.yaml nor a yarn.lock", file_name_);
  try {
    read_yaml(text);
  } catch (const YAML::Exception& error) {
    fail("{}:{}: not valid YAML: {}", file_name_, error.mark.line + 1, printable(error.msg));
  }
}

void Pins::read_npm(std::string_view text) {
  const Json root = Json::parse(text);
  if (!root)
    fail("{}:{}: not valid JSON; write it again with `npm install`", file_name_, Json::line_of_fault(text));
  if (!root["lockfileVersion"])
    fail("{}:1: this is not a package-lock.json, since it has no `lockfileVersion`", file_name_);
  require_version("package-lock.json", root["lockfileVersion"].text(), 1, 3);

  constexpr std::string_view kFolder = "node_modules/";
  for (const auto& [location, entry] : root["packages"].members()) {
    const size_t at = location.rfind(kFolder);
    if (at == std::string_view::npos || entry["link"].boolean() == true) continue;
    const std::string version = entry["version"].text();
    if (version.empty() && entry["optional"].boolean() == true) continue;
    if (version.empty()) fail("{}: the entry `{}` has no `version`", file_name_, printable(location));
    add(entry["name"] ? entry["name"].view() : location.substr(at + kFolder.size()), version);
  }
  if (root["packages"]) return;

  // Version 1 nests its entries, and writes an alias as `npm:NAME@VERSION`.
  const std::function<void(const Json&)> walk = [&](const Json& parent) {
    for (const auto& [name, entry] : parent["dependencies"].members()) {
      const std::string_view version = entry["version"].view();
      const Halves real =
          version.starts_with("npm:") ? cut_after_name(version.substr(4)) : Halves{name, version};
      add(real.before, real.after);
      walk(entry);
    }
  };
  walk(root);
}

// An entry starts in the first column, with the ranges that it serves. An alias is `ALIAS@npm:NAME[@RANGE]`.
void Pins::read_classic_yarn(std::string_view text) {
  std::string_view name;
  int number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    if (line.starts_with("  version ") && !name.empty()) add(name, trim(line.substr(10), " \""));
    if (trim(line).empty() || line.starts_with(' ') || line.starts_with('#')) continue;
    if (!trim(line).ends_with(':')) fail("{}:{}: this is not an entry of a yarn.lock", file_name_, number);
    const Halves first = cut_after_name(trim(cut(line, ",").before, " \":"));
    name = first.after.starts_with("npm:") ? cut_after_name(first.after.substr(4)).before : first.before;
    if (!first.after.starts_with("npm:") && is_elsewhere(first.after)) name = "";
  }
}

// pnpm can put the packages of its own configuration in a document before the project's.
void Pins::read_yaml(std::string_view text) {
  const std::string whole(text);
  if (has_more_values(whole, kMaxYamlValues)) fail("{}:1: it has too many values", file_name_);
  for (const YAML::Node& root : YAML::LoadAll(whole)) {
    if (root.IsNull()) continue;
    if (root.IsMap() && root["__metadata"]) {
      require_version("yarn.lock", text_at(root["__metadata"], "version"), 4, 10);
      for (const auto& entry : root) {
        const std::string resolution = text_at(entry.second, "resolution");
        const Halves halves = cut_after_name(resolution);
        if (halves.after.starts_with("npm:")) add(halves.before, cut(halves.after.substr(4), "::").before);
      }
      continue;
    }
    const std::string format = text_at(root, "lockfileVersion");
    require_version("pnpm-lock.yaml", format, 5, 9);
    for (const auto& entry : root["packages"]) {
      const Halves halves = read_pnpm_key(entry.first.Scalar(), format);
      if (is_elsewhere(halves.after)) continue;
      const std::string name = text_at(entry.second, "name"), version = text_at(entry.second, "version");
      add(name.empty() ? halves.before : name, version.empty() ? halves.after : version);
    }
  }
}

}  // namespace outgate
