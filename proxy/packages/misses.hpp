#pragma once

#include <string>
#include <unordered_map>

#include "base/lru_cache.hpp"
#include "net/event.hpp"
#include "net/task.hpp"
#include "policy/packages/package_rule.hpp"

namespace outgate {

// Bounds what made-up names can carry to a registry: `limits.package_misses`. A request counts from before it
// is sent until some registry has what it names.
class Misses : NonMovable {
 public:
  // Holds one request's place for as long as it is under way.
  class Claim : NonMovable {
   public:
    Claim(Misses& misses, const Download& download);
    ~Claim();

    // Waits for room. False if there will be none.
    Task<bool> take(Budget limit);
    void note_sent();
    void note_found();

   private:
    Misses& misses_;
    const Download& download_;
    std::string key_;
    bool is_taken_ = false;
  };

 private:
  struct Entry {
    size_t under_way = 0;
    bool was_sent = false;
  };
  static constexpr size_t kKeptFinds = 65536;

  std::unordered_map<std::string, Entry> counted_;
  size_t under_way_ = 0;
  LruCache<bool> found_{kKeptFinds};
  Event changed_;
};

}  // namespace outgate
