// What a request to GitHub would do, whichever rule is asked. rest.cpp and graphql.cpp read it, by
// catalog/github.yaml, and github.cpp compares it with a rule.
#pragma once

#include <set>

#include "policy/catalog/lists.hpp"
#include "policy/condition.hpp"
#include "policy/operations/git_push.hpp"

namespace outgate {

const CatalogLists& github_catalog();

// One of GitHub's ways in.
struct GithubSite {
  std::string_view routes;  // Their key in the catalog.
  std::string base;         // Of its paths.
  std::string graphql;      // That path, if it has one.

  bool is_api() const { return routes == "api" || routes == "uploads"; }
};

struct GithubIntent {
  static constexpr size_t kMaxInquiries = 32;

  // A refusal that no `github` rule can lift, or what must be seen before the rest is complete.
  Decision decision;
  std::vector<std::string> repositories;  // `OWNER/NAME`, in lower case.
  // Words of `may`; `push` for any at all; or `subject` for `issues` or `pull_requests`, until it is known
  // which.
  std::set<std::string_view> needs;
  std::vector<Push::Update> refs;
  // The keys that lead to objects in the reply which may be another repository's.
  std::set<std::vector<std::string>> links;

  void refuse(Refusal refusal);
  void add_repository(std::string_view owner, std::string_view name);
  // A pull request's head can be `OWNER:BRANCH`, in another's fork.
  void add_head(std::string_view head);
  // `branch` is a short name, as the API takes it.
  void add_branch(std::string_view branch);
  void add_ref(std::string ref, bool deletes);
  // Adds those to which a search is confined, and refuses one that is not.
  void add_search(std::string_view text);
  // Null if the answer is still to come, or there is none.
  const std::string* ask(const Body* body, Inquiry inquiry);
};

// With `tells_subjects`, it asks whether an issue that is written to is a pull request.
GithubIntent read_github_rest(const GithubSite& site, const Request& request, const Body* body,
                              bool tells_subjects);
GithubIntent read_github_graphql(const GithubSite& site, const Request& request, const Body* body);

// A path as the repository that it starts with, and the rest.
struct GithubPath {
  std::string_view owner, name;  // Empty outside a repository. Under /repositories/ID, `name` is that id.
  std::string_view rest;

  // Nothing if it is not under the site's base.
  static std::optional<GithubPath> parse(const GithubSite& site, std::string_view path);
  CatalogLists::Match route(const GithubSite& site, std::string_view method) const;
};

}  // namespace outgate
