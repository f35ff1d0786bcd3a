#include "policy/rule_list.hpp"

#include <algorithm>

namespace outgate {
namespace {

constexpr size_t kShortList = 16;
constexpr size_t kMaxShapes = 256;

// Whether the two say the same of a connection, and of a request whose path neither matches.
bool have_one_shape(const RuleEntry& a, const RuleEntry& b) {
  return a.host->text() == b.host->text() && a.rule->methods == b.rule->methods && a.rule->to == b.rule->to &&
         a.rule->addresses == b.rule->addresses && a.rule->unsafe_wildcard == b.rule->unsafe_wildcard;
}

void sort_unique(std::vector<size_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace

void RuleList::build_index() {
  if (entries_.size() <= kShortList) return;
  index_ = std::make_unique<Index>();
  std::vector<RuleEntry> shapes;
  for (size_t at = 0; at < entries_.size(); ++at) {
    const RuleEntry& entry = entries_[at];
    const bool is_plain = !entry.rule->paths.empty() && entry.rule->conditions.empty();
    if (!is_plain ||
        std::ranges::none_of(shapes, [&](const RuleEntry& shape) { return have_one_shape(shape, entry); })) {
      index_->kept.push_back(at);
      if (is_plain && shapes.size() < kMaxShapes) shapes.push_back(entry);
      continue;
    }
    for (const Glob& path : entry.rule->paths) {
      index_->by_prefix[path.prefix()].push_back(at);
      index_->prefix_lengths.push_back(path.prefix().size());
    }
  }
  sort_unique(index_->prefix_lengths);
}

std::vector<RuleEntry> RuleList::select(std::span<const std::string> paths) const {
  if (!index_) return entries_;
  std::vector<const std::vector<size_t>*> groups{&index_->kept};
  for (const std::string_view path : paths) {
    for (const size_t length : index_->prefix_lengths) {
      if (length > path.size()) break;
      const auto found = index_->by_prefix.find(path.substr(0, length));
      if (found != index_->by_prefix.end() && std::ranges::count(groups, &found->second) == 0)
        groups.push_back(&found->second);
    }
  }
  std::vector<size_t> places;
  for (const std::vector<size_t>* group : groups) places.insert(places.end(), group->begin(), group->end());
  sort_unique(places);
  std::vector<RuleEntry> selected;
  selected.reserve(places.size());
  for (const size_t at : places) selected.push_back(entries_[at]);
  return selected;
}

}  // namespace outgate
