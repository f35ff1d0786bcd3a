#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/reason.hpp"
#include "policy/match/glob.hpp"
#include "policy/packages/lockfile.hpp"

namespace outgate {

struct Registry {
  // Throws an Error that names the cause, and never a password.
  static Registry parse(const Ecosystem& ecosystem, std::string_view text);

  Url url_of(const Package& package) const { return {base.destination, base.target + package.path}; }

  Url base;  // It ends in a slash.
  std::vector<std::string> folders;
  std::string key;  // The ecosystem and the URL.
};

// What a `packages` rule has besides what any rule has.
struct PackageRule {
  const Ecosystem* ecosystem = nullptr;
  std::vector<Registry> registries;
  bool is_hosts_own = false;  // The host's own client named them.

  std::vector<Glob> only;
  std::string lockfile;  // Its pins are read by whoever loads the policy.
  std::optional<Pins> pins;
  std::optional<Duration> min_age;

  // What `only` and `lockfile` have against a package.
  Refusal check(const Package& package) const;
  // Whether the request holds nothing but a name that `only` or the lockfile has in full.
  bool spells_out(const Package& package) const;
  // Whether `only` fixes the host that this package's name starts with.
  bool names_host_of(const Package& package) const;
};

// Nothing if the path has a `..` or a character that no grammar has.
std::optional<std::vector<std::string>> package_segments(std::string_view path);

}  // namespace outgate
