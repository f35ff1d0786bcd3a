#include "proxy/packages/misses.hpp"

#include <fmt/format.h>

namespace outgate {
namespace {

// The registry is no part of it: one that lacks a package is excused by another that has it.
std::string key_of(const Ecosystem& ecosystem, const Package& package) {
  if (package.reaches_anywhere) return fmt::format("{} {} {}", ecosystem.name, package.name, package.version);
  return fmt::format("{} {} {} {}", ecosystem.name, package.name, package.version, package.file);
}

}  // namespace

Misses::Claim::Claim(Misses& misses, const Download& download)
    : misses_(misses), download_(download), key_(key_of(download.ecosystem(), download.package)) {}

Misses::Claim::~Claim() {
  if (!is_taken_) return;
  --misses_.under_way_;
  misses_.changed_.notify();
  const auto entry = misses_.counted_.find(key_);
  if (entry == misses_.counted_.end() || entry->second.under_way == 0) return;
  if (--entry->second.under_way == 0 && !entry->second.was_sent) misses_.counted_.erase(entry);
}

Task<bool> Misses::Claim::take(Budget limit) {
  while (limit && misses_.found_.find(key_) == nullptr) {
    if (misses_.counted_.size() < *limit || misses_.counted_.contains(key_)) {
      ++misses_.counted_[key_].under_way;
      ++misses_.under_way_;
      is_taken_ = true;
      break;
    }
    if (misses_.under_way_ == 0) co_return false;
    co_await misses_.changed_.wait();
  }
  co_return true;
}

void Misses::Claim::note_sent() {
  if (const auto entry = misses_.counted_.find(key_); entry != misses_.counted_.end())
    entry->second.was_sent = true;
}

// A stranger's host can say that it has anything, so such a name counts for good. Its parents add nothing to
// it.
void Misses::Claim::note_found() {
  const Ecosystem& ecosystem = download_.ecosystem();
  std::vector<Package> excused;
  if (ecosystem.companions != nullptr) excused = ecosystem.companions(download_.package);
  if (!download_.package.reaches_anywhere) excused.push_back(download_.package);
  for (const Package& package : excused) {
    const std::string key = key_of(ecosystem, package);
    misses_.counted_.erase(key);
    misses_.found_.put(key, true);
  }
  if (std::exchange(is_taken_, false)) --misses_.under_way_;
  misses_.changed_.notify();
}

}  // namespace outgate
