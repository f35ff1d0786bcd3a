#pragma once

#include "policy/operations/push_rules.hpp"
#include "policy/rule.hpp"

namespace outgate {

// A path of git's smart HTTP protocol or of LFS.
struct GitPath {
  std::string_view repository;  // Without the first slash and `.git`.
  std::string_view rest;

  static std::optional<GitPath> parse(std::string_view path);
};

struct GitSettings {
  PushRules push;
  std::string_view forge;     // The kind of rule that this is a part of, by which receivers are then named.
  bool holds_fetches = true;  // As an ask rule without `push`.
};
// Makes it a `git` rule for `HOST/OWNER/REPO`. Throws an Error that names the cause.
void add_git(std::string_view text, GitSettings settings, Rule& rule);

// Whether it is the first request of a push.
bool starts_push(const Request& request);

// The rule that --observe applies to hosts that no other names. It refuses no operation, but names git's, so
// that `audit suggest` knows which refs were pushed.
Rule observing_rule();

}  // namespace outgate
