// Matching a request with `packages` rules.
#pragma once

#include <span>

#include "base/http.hpp"
#include "policy/principal.hpp"
#include "policy/rule.hpp"

namespace outgate {

// A rule's reading of a request that it allows, if the registry's listing agrees.
struct Download {
  const Rule* rule;
  const Registry* registry;
  Package package;
  bool was_handed_out = false;  // By a redirect. Its URL is then the registry's choice, and stays.
  bool was_listed = false;      // The file that it redirects from.

  std::string credential;  // The session's own that the client sent, if any.

  const Ecosystem& ecosystem() const { return *rule->packages->ecosystem; }
  const std::optional<Duration>& min_age() const { return rule->packages->min_age; }
  bool must_be_listed() const {
    return !was_handed_out && ecosystem().read_listing != nullptr &&
           (package.kind == Package::Kind::file || package.kind == Package::Kind::release);
  }
};

struct Downloads {
  std::vector<Download> allowed;    // The most lenient first.
  Refusal refusal;                  // If there are none.
  std::optional<Download> refused;  // What it was read as, if anything.
};

// `rules` are the `packages` rules that have the destination as a registry or under `redirects_to`.
Downloads match_downloads(std::span<const Rule* const> rules, const Destination& destination,
                          const Request& request, const Principals& who);

// The head that leaves for a download, less its credential and range. Of the client's own head it takes only
// a choice among fixed values: the method, the form of a listing, and gzip.
Request rebuild_request(const Download& download, const Url& url, const Request& asked);

}  // namespace outgate
