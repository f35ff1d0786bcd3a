#pragma once

#include <map>
#include <optional>
#include <set>

#include "policy/packages/ecosystem.hpp"
#include "report/scan.hpp"

namespace outgate {

// A download from a package registry.
struct Sighting {
  const Ecosystem* ecosystem;
  std::string registry;  // Its URL. Empty if the record does not say.
  std::string name;
  std::string version;
  bool is_file;
};

// What a `packages` rule read the request as; or, under --observe, what its path shows it to be.
std::optional<Sighting> sight_download(const Crossing& crossing);

// A request to GitHub's API that a `github` rule allowed; or, under --observe, one that it could.
struct GithubUse {
  std::string repository;
  std::string server;  // Empty for github.com.
  std::vector<std::string> may;
};
std::optional<GithubUse> github_use_of(const Crossing& crossing);

// The registries that a run fetched from.
class Mirrors {
 public:
  using Urls = std::map<std::string, std::set<std::string>>;  // By ecosystem.

  void add(const Attempt& attempt);
  Urls list() const;

 private:
  Urls urls_;
  std::set<std::string> maybe_pypi_;  // Any site can have a folder named `simple`.
  bool has_python_file_ = false;
};

// The URL of a request that would be a write to a registry, if that is what stands there. npm posts its audit
// there by itself, and git may share the host.
std::optional<std::string> url_of_plain_write(const Crossing& crossing);

}  // namespace outgate
