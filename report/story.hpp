// What one session did, was refused and asked, in the order in which each first happened.
#pragma once

#include <array>
#include <unordered_map>

#include "report/deed.hpp"
#include "report/findings.hpp"

namespace outgate {

// Attempts that are put in the same words.
struct Episode {
  Deed deed = Deed::routine;
  uint64_t id = 0;  // Of the first one's crossing. The time and the request are that one's too.
  std::string time;
  std::string receiver;
  std::string summary;
  std::string request;
  std::string account;
  std::string result;  // Empty if it went well. For one that was refused, the reason.
  std::string detail;  // Why it was refused, or who answered.
  uint64_t count = 0;
  uint64_t bytes = 0;
};

struct Story {
  std::vector<Episode> activity;
  std::vector<Episode> refusals;
  std::vector<Episode> approvals;
  std::vector<Episode> models;  // One for each host and account.
  // Attempts for which there was no room.
  uint64_t more_changes = 0;
  uint64_t more_reads = 0;
  uint64_t more_refusals = 0;
  uint64_t more_approvals = 0;
};

class StoryTeller {
 public:
  void add(const Attempt& attempt, Room& room);
  Story finish();

 private:
  // Each deed has a list of its own, so that a flood of one kind hides no other.
  class Episodes {
   public:
    // Null if it would be a new one, and there is no room.
    Episode* add(Episode episode, Room& room);
    bool is_full() const { return all.size() == kMaxEpisodes; }

    std::vector<Episode> all;

   private:
    static constexpr size_t kMaxEpisodes = 500;
    std::unordered_map<std::string, size_t> index_;
  };

  void add_lookup(const Attempt& attempt, Room& room);

  Story story_;
  std::array<Episodes, kListedDeeds> activity_;
  std::array<Episodes, kListedDeeds + 1> refusals_;
  Episodes approvals_, models_;
  std::set<std::string> requested_;  // Unlisted hosts to which a request was refused.
  std::map<std::pair<std::string, std::string>, uint64_t> lookups_;  // Refused ones, by name and type.
};

}  // namespace outgate
