#pragma once

#include "policy/packages/lockfile.hpp"
#include "policy/rule.hpp"

namespace outgate {

struct Registry {
  // Throws an Error that names the cause, and never a password.
  // With `is_whole`, the ecosystem's last folder is not added.
  static Registry parse(const Ecosystem& ecosystem, std::string_view text, bool is_whole = false);

  Url url_of(const Package& package) const {
    return {base.destination, (package.is_beside ? root : base.target) + package.path};
  }

  Url base;              // It ends in a slash.
  std::string root;      // Its path, less the ecosystem's last folder.
  std::string spelling;  // With a slash at its end only if the user wrote one.
  bool is_whole = false;
  std::vector<std::string> folders;
  std::string key;  // The ecosystem and the URL.
};

// The condition of a `packages` rule. It allows no request as it stands: see take_over_download().
struct PackageRule final : Condition {
  explicit PackageRule(const Ecosystem& which);

  Decision evaluate(const Request& /*request*/, const Body* /*body*/) const override {
    return Decision::unknown("");
  }
  bool claims(const Request& /*request*/, const LoosePath& /*path*/) const override { return false; }
  bool may_claim(const Rule& own, const Rule& other) const override {
    return other.matches_method("GET") && other.may_share_path(own.paths);
  }
  // Throws an Error that names the cause.
  void add_registry(std::string_view text, Rule& rule, bool is_whole = false);

  const Ecosystem* ecosystem;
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

// RuleKind::take_over. `rules` have the destination as a registry or under `redirects_to`.
std::optional<Decision> take_over_download(std::span<const Rule* const> rules, const Decision& others,
                                           const Destination& destination, const Request& request,
                                           const Principals& who);

// What it is to fetch a file of that listing at its listed URL. Nothing if the grammar reads that URL by
// itself, or if it must not be fetched.
std::optional<PackageRedirect> read_listed_url(const Download& listing, std::span<const ListedFile> files,
                                               const ListedFile& file, const Url& url);

// The head that leaves for a download, less its credential and range. Of the client's own head it takes only
// a choice among fixed values: the method, the form of a listing, and gzip.
Request rebuild_request(const Download& download, const Url& url, const Request& asked);

// Nothing if the path has a `..` or a character that no grammar has.
std::optional<std::vector<std::string>> package_segments(std::string_view path);

}  // namespace outgate
