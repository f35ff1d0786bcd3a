// uv.lock, poetry.lock and Cargo.lock. Each has a table in `package` for each version.
#include <toml++/toml.h>

#include "base/error.hpp"
#include "policy/packages/lockfile.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

// Each dot in a key is a level of nesting, which the library does not bound.
constexpr ptrdiff_t kMaxDotsInKey = 64;
// A quoted part can hold the characters at which a key would seem to end.
constexpr int kMaxQuotedParts = 8;

using View = toml::node_view<const toml::node>;

std::string text_of(View value) {
  return value.is_integer() ? std::to_string(value.value_or(int64_t{0})) : value.value_or(std::string());
}

toml::table parse_toml(std::string_view text, const std::string& file_name) {
  for (const std::string_view part : split(text, "\n,=")) {
    if (std::ranges::count(part, '.') > kMaxDotsInKey) fail("{}: it is nested too deeply", file_name);
  }
  int quoted = 0;
  char last = 0;
  for (const char c : text) {
    quoted = c == '\n' ? 0 : quoted + (c == '.' && (last == '"' || last == '\'') ? 1 : 0);
    if (quoted > kMaxQuotedParts) fail("{}: it is nested too deeply", file_name);
    if (c != ' ' && c != '\t') last = c;
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: not valid TOML: {}", file_name, error.source().begin.line, printable(error.description()));
  }
}

}  // namespace

void Pins::read_toml(std::string_view text) {
  const toml::table root = parse_toml(text, file_name_);
  const View poetry = root["metadata"]["lock-version"];
  const bool is_cargo = ecosystem_ == &kCargo, is_uv = root.contains("requires-python");
  if (is_cargo && root["package"].is_array() && !is_uv && !poetry) {
    require_version("Cargo.lock", root.contains("version") ? text_of(root["version"]) : "2", 1, 4);
  } else if (!is_cargo && poetry) {
    require_version("poetry.lock", text_of(poetry), 1, 2);
  } else if (!is_cargo && root.contains("version")) {
    require_version("uv.lock", text_of(root["version"]), 1, 1);
  } else {
    fail("{}:1: this is not a {}", file_name_,
         is_cargo ? "Cargo.lock" : "uv.lock, poetry.lock or requirements.txt");
  }
  const toml::array* packages = root["package"].as_array();
  for (size_t i = 0; packages != nullptr && i < packages->size(); ++i) {
    const View package((*packages)[i]), source = package["source"];
    // The others are in a workspace, in git or at a URL, and a registry's package of that name is another's.
    const bool is_in_registry =
        is_cargo ? text_of(source).starts_with("registry+") || text_of(source).starts_with("sparse+")
        : poetry ? !source || text_of(source["type"]) == "legacy"
                 : !!source["registry"];
    if (!is_in_registry) continue;
    const std::string name = text_of(package["name"]), version = text_of(package["version"]);
    if (name.empty() || version.empty())
      fail("{}:{}: this package lacks its name or version", file_name_, package.node()->source().begin.line);
    add(name, version);
  }
}

}  // namespace outgate
