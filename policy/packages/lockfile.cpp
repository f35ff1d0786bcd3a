#include "policy/packages/lockfile.hpp"

#include <functional>

#include "base/error.hpp"
#include "base/json.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

// PEP 440: `1.0` and `1.0.0` are one version.
std::string python_version(std::string_view text) {
  const std::string version = lower(text);
  const size_t end = std::min(version.find_first_not_of("0123456789."), version.size());
  std::string_view release = trim(std::string_view(version).substr(0, end), ".");
  while (release.ends_with(".0")) release.remove_suffix(2);
  return std::string(release) + version.substr(end);
}

// `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
std::string without_marks(std::string_view text) {
  std::string plain(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) std::erase(plain.erase(0, 2), '\0');
  return plain;
}

}  // namespace

Pins Pins::parse(const Ecosystem& ecosystem, std::string_view text, const std::string& file_name) {
  Pins pins;
  pins.is_python_ = &ecosystem == &kPypi;
  pins.is_python_ ? pins.read_requirements(without_marks(text), file_name)
                  : pins.read_npm(without_marks(text), file_name);
  return pins;
}

bool Pins::has(const std::string& name, std::string_view version) const {
  const auto found = versions_.find(name);
  if (found == versions_.end() || version.empty()) return found != versions_.end();
  if (!is_python_) return found->second.contains(std::string(version));
  // `==1.0` also takes `1.0+cpu`.
  return found->second.contains(python_version(version)) ||
         found->second.contains(python_version(cut(version, "+").before));
}

void Pins::read_npm(std::string_view text, const std::string& file_name) {
  const Json root = Json::parse(text);
  if (!root)
    fail("{}:{}: not valid JSON; write it again with `npm install`", file_name, Json::line_of_fault(text));
  if (!root["lockfileVersion"])
    fail("{}:1: this is not a package-lock.json, since it has no `lockfileVersion`", file_name);

  constexpr std::string_view kFolder = "node_modules/";
  for (const auto& [location, entry] : root["packages"].members()) {
    const size_t at = location.rfind(kFolder);
    if (at == std::string_view::npos || entry["link"].boolean() == true) continue;
    const std::string version = entry["version"].text();
    if (version.empty() && entry["optional"].boolean() == true) continue;
    if (version.empty()) fail("{}: the entry `{}` has no `version`", file_name, printable(location));
    versions_[entry["name"] ? entry["name"].text() : std::string(location.substr(at + kFolder.size()))]
        .insert(version);
  }
  if (root["packages"]) return;

  // Version 1 nests its entries, and writes an alias as `npm:NAME@VERSION`.
  const std::function<void(const Json&)> walk = [&](const Json& parent) {
    for (const auto& [name, entry] : parent["dependencies"].members()) {
      const std::string version = entry["version"].text();
      const size_t at = version.starts_with("npm:") ? version.rfind('@') : std::string::npos;
      versions_[at == std::string::npos ? std::string(name) : version.substr(4, at - 4)].insert(
          version.substr(at + 1));
      walk(entry);
    }
  };
  walk(root);
}

void Pins::read_requirements(std::string_view text, const std::string& file_name) {
  int number = 0;
  for (const std::string_view whole : split(text, "\n")) {
    ++number;
    const std::string_view line = trim(cut(cut(cut(whole, "#").before, ";").before, " --").before, " \t\r\\");
    const std::string_view option = line.substr(0, line.find_first_of(" =\t"));
    if (line.starts_with("-r") || line.starts_with("-c") || is_word_of(option, "--requirement --constraint"))
      fail("{}:{}: another file is named here; give `lockfile` one file that pins everything", file_name,
           number);
    if (line.empty() || line.starts_with('-')) continue;

    const Halves halves = cut(line, "==");
    const std::string_view name = trim(cut(halves.before, "[").before), version = trim(halves.after, " \t=");
    if (!is_part(name, "-._", 128) || !is_version(version, "-._+!")) {
      fail("{}:{}: `{}` is not pinned; write NAME==VERSION, as `pip freeze` and `uv pip compile` do",
           file_name, number, printable(contains(line, "@") ? cut(line, " ").before.substr(0, 8) : line, 60));
    }
    versions_[kPypi.canonical(name)].insert(python_version(version));
  }
}

}  // namespace outgate
