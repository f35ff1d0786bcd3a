#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace outgate {

// A table of bounded size that forgets what was used least recently.
template <typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  size_t size() const { return entries_.size(); }

  void clear() {
    index_.clear();
    entries_.clear();
  }

  Value* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }

  Value& put(std::string_view key, Value value) {
    if (Value* existing = find(key)) return *existing = std::move(value);
    if (entries_.size() == capacity_) take_oldest();
    entries_.emplace_front(key, std::move(value));
    index_.emplace(entries_.front().first, entries_.begin());
    return entries_.front().second;
  }

  Value take_oldest() {
    Value value = std::move(entries_.back().second);
    index_.erase(entries_.back().first);
    entries_.pop_back();
    return value;
  }

 private:
  using Entries = std::list<std::pair<const std::string, Value>>;
  size_t capacity_;
  Entries entries_;
  std::unordered_map<std::string_view, typename Entries::iterator> index_;
};

}  // namespace outgate
