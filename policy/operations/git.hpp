#pragma once

#include <vector>

#include "policy/condition.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

// A path of git's smart HTTP protocol or of LFS.
struct GitPath {
  std::string_view repository;  // Without the first slash and `.git`.
  std::string_view rest;

  static std::optional<GitPath> parse(std::string_view path);
  bool is_lfs_batch() const { return rest == "info/lfs/objects/batch"; }
};

// A `git` rule.
class GitAccess final : public Operation {
 public:
  explicit GitAccess(Glob repository) : Operation(Kind::git), repository_(std::move(repository)) {}

  Ruling evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;

  std::vector<Glob> push;
  bool may_delete = false;

 private:
  Ruling evaluate_push(const Body& body) const;
  Ruling evaluate_batch(const Request& request, const Body& body) const;
  Ruling evaluate_lfs(const Request& request, std::string_view rest, const Body* body) const;
  Ruling check_ref(std::string_view ref) const;
  Ruling if_pushing(std::string name) const;

  Glob repository_;  // In lower case.
};

}  // namespace outgate
