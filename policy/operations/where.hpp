// A rule's `where`: the values that a body, or the arguments of a call, may have.
#pragma once

#include "policy/body.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

class Node;

class Where {
 public:
  // Of a rule that may lack the key, which then demands nothing. Throws an Error that names the line.
  explicit Where(const Node& rule);

  bool is_empty() const { return entries_.empty(); }
  // For an allow rule. In a form, a lone value is also a list of one.
  Refusal check(const Json& root, bool is_form = false) const;
  // For a deny or ask rule: whether a server could read it as what this names.
  bool may_match(const Json& root, bool is_form = false) const;
  // Whether a server could take a parameter of that name for one of the top fields that this reads.
  bool reads(std::string_view parameter) const;
  bool spells(std::string_view parameter) const;  // Whether a pointer has that name exactly.
  // Refuses a request whose query has such a parameter.
  Refusal check_query(const Request& request) const;

 private:
  struct Entry {
    std::string pointer;
    std::vector<std::string> segments;
    std::vector<Glob> patterns;
    std::vector<Glob> loose_patterns;
    bool may_be_absent = false;
  };
  struct Found;

  std::vector<Entry> entries_;
};

}  // namespace outgate
