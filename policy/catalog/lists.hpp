// A catalog file that is only lists of patterns under nested keys, such as catalog/github.yaml.
#pragma once

#include <map>

#include "policy/match/glob.hpp"

namespace outgate {

class Node;

struct CatalogLists {
  std::vector<Glob> patterns;  // In which `*` spans no slash.
  std::map<std::string, CatalogLists, std::less<>> inner;

  static CatalogLists read(std::string_view file);

  // Empty if there is no such key.
  const CatalogLists& operator[](std::string_view key) const;
  bool has(std::string_view text) const { return any_matches(patterns, text); }
  // The key of a list here that has the text, and the pattern that matches. Both are empty if none does.
  struct Match {
    std::string_view key;
    std::string_view pattern;
  };
  Match find(std::string_view text) const;
};

}  // namespace outgate
