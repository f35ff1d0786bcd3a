#include "report/story.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

std::string result_of(const Attempt& attempt) {
  const Outcome* outcome = attempt.outcome;
  if (attempt.refused_for() != Reason::none) return std::string(name_of(attempt.refused_for()));
  if (outcome == nullptr) return "unfinished";
  if (outcome->status >= 400) return fmt::format("answered {}", outcome->status);
  const bool is_usual = outcome->result == Result::complete || attempt.crossing.kind != CrossingKind::http ||
                        attempt.is_websocket();
  return is_usual && outcome->reason == Reason::none
             ? ""
             : std::string(outcome->reason != Reason::none ? name_of(outcome->reason)
                                                           : name_of(outcome->result));
}

Episode episode_of(Deed deed, const Attempt& attempt) {
  const Crossing& crossing = attempt.crossing;
  return {.deed = deed,
          .id = crossing.id,
          .time = printable(attempt.time, 24),
          .receiver = receiver_of(crossing),
          .summary = describe(deed, crossing),
          .request = brief(crossing),
          .account = account_of(crossing),
          .result = result_of(attempt),
          .detail = crossing.refusal ? printable(crossing.refusal.detail) : cut_off_text(attempt),
          .count = crossing.count,
          .bytes = attempt.outcome != nullptr ? attempt.outcome->sent : 0};
}

template <typename Lists>
std::vector<Episode> in_order(Lists& lists) {
  std::vector<Episode> all;
  for (auto& list : lists) std::ranges::move(list.all, std::back_inserter(all));
  std::ranges::sort(all, [](const Episode& a, const Episode& b) {
    return std::tie(a.time, a.id) < std::tie(b.time, b.id);
  });
  return all;
}

}  // namespace

Episode* StoryTeller::Episodes::add(Episode episode, Room& room) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}", episode.receiver, episode.summary, episode.account, episode.result);
  if (const auto known = index_.find(key); known != index_.end()) {
    all[known->second].count += episode.count;
    all[known->second].bytes += episode.bytes;
    return &all[known->second];
  }
  if (is_full() || !room.take()) return nullptr;
  index_.emplace(std::move(key), all.size());
  return &all.emplace_back(std::move(episode));
}

// A client asks for one name's addresses with a query of each type.
void StoryTeller::add_lookup(const Attempt& attempt, Room& room) {
  Episode lookup = episode_of(Deed::routine, attempt);
  lookup.count = 0;
  Episode* kept = refusals_.back().add(std::move(lookup), room);
  if (kept == nullptr) {
    story_.more_refusals += attempt.crossing.count;
    return;
  }
  kept->count =
      std::max(kept->count, lookups_[{kept->summary, attempt.crossing.qtype}] += attempt.crossing.count);
}

void StoryTeller::add(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  if (crossing.routine) return;
  const Deed deed = deed_of(attempt);
  const size_t index = std::min(static_cast<size_t>(deed), kListedDeeds);
  const auto add_to = [&](Episodes& list, uint64_t& more) {
    if (list.is_full() || list.add(episode_of(deed, attempt), room) == nullptr) more += crossing.count;
  };
  if (crossing.approval) {
    Episode asked = episode_of(deed, attempt);
    asked.result = crossing.refusal                    ? "no"
                   : crossing.approval->is_for_session ? "yes, for the session"
                                                       : "yes, once";
    asked.detail = printable(crossing.approval->by, 40);
    if (approvals_.add(std::move(asked), room) == nullptr) ++story_.more_approvals;
  }
  if (attempt.refused_for() != Reason::none) {
    if (crossing.kind == CrossingKind::dns) return add_lookup(attempt, room);
    if (!refusals_.at(index).is_full() && attempt.refused_for() == Reason::host_not_allowed)
      requested_.insert(printable(crossing.host));
    add_to(refusals_.at(index), story_.more_refusals);
  } else if (deed == Deed::model) {
    models_.add({.deed = deed,
                 .receiver = printable(crossing.host),
                 .account = account_of(crossing),
                 .count = 1,
                 .bytes = attempt.outcome != nullptr ? attempt.outcome->sent : 0},
                room);
  } else if (index < kListedDeeds && !(crossing.observed && sight_download(crossing))) {
    add_to(activity_.at(index), deed == Deed::read ? story_.more_reads : story_.more_changes);
  }
}

Story StoryTeller::finish() {
  story_.activity = in_order(activity_);
  story_.refusals = in_order(refusals_);
  // A name that is explained, and the request that follows it, are one attempt.
  std::erase_if(story_.refusals, [&](const Episode& one) {
    return one.summary.starts_with("lookup of ") && requested_.contains(one.receiver);
  });
  story_.approvals = std::move(approvals_.all);
  story_.models = std::move(models_.all);
  return std::move(story_);
}

}  // namespace outgate
