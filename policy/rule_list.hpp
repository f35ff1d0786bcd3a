#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "policy/rule.hpp"

namespace outgate {

struct RuleEntry {
  const Rule* rule;
  const HostPattern* host;
};

// The rules that share a host. A long list is indexed by how its paths begin, so that a verdict takes no
// longer for it.
//
// What is left out of a selection cannot match the path, and differs only in that from an earlier rule that
// is kept. So a selection gives the same verdict as the whole list, for the same reason.
class RuleList {
 public:
  void add(RuleEntry entry) { entries_.push_back(entry); }
  // Call it when all have been added.
  void build_index();

  const std::vector<RuleEntry>& all() const { return entries_; }
  bool is_indexed() const { return index_ != nullptr; }
  // In their order, at least those that match one of the paths, or whose patterns could cover it.
  std::vector<RuleEntry> select(std::span<const std::string> paths) const;

 private:
  struct Index {
    std::vector<size_t> kept;
    std::unordered_map<std::string_view, std::vector<size_t>> by_prefix;
    std::vector<size_t> prefix_lengths;
  };

  std::vector<RuleEntry> entries_;
  std::unique_ptr<Index> index_;
};

}  // namespace outgate
