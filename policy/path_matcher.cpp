#include "policy/path_matcher.hpp"

#include "base/text.hpp"

namespace outgate {

const PathMatcher::Readings& PathMatcher::readings(Effect effect, bool encoded_slash) {
  std::optional<Readings>& plain = encoded_slash ? keeping_slashes_ : all_;
  if (!plain) plain = path_readings(path_, encoded_slash);
  if (effect == Effect::allow || !*plain) return *plain;
  if (!folded_) {
    std::vector<std::string> folded;
    for (const std::string& reading : **plain) {
      const std::string bare = lower(reading.substr(0, reading.find_last_not_of('/') + 1));
      folded.insert(folded.end(), {bare, bare + '/'});
    }
    folded_ = std::move(folded);
  }
  return *folded_;
}

PathMatcher::Match PathMatcher::match(const Rule& rule) {
  if (rule.paths.empty()) return Match::always;
  const Readings& all = readings(rule.effect, rule.effect == Effect::allow && rule.encoded_slash);
  if (!all) return Match::sometimes;
  const auto count = static_cast<size_t>(std::ranges::count_if(
      *all, [&](const std::string& reading) { return any_matches(rule.paths, reading); }));
  return count == 0 ? Match::never : count == all->size() ? Match::always : Match::sometimes;
}

}  // namespace outgate
