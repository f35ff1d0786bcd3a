// What logs add up to. All its text is printable ASCII.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/story.hpp"

namespace outgate {

struct SentBody {
  std::string time;
  std::string subject;
  std::string result;
  uint64_t bytes;
  std::string sha256;
};

struct Upload {
  static constexpr size_t kMaxBodies = 100;

  std::string host;
  std::string account;
  uint64_t requests = 0;
  uint64_t unfinished = 0;  // Of those. What they sent is not known.
  uint64_t bytes = 0;
  uint64_t body_bytes = 0;
  uint64_t received = 0;
  std::vector<SentBody> bodies;  // The largest.
  uint64_t more_bodies = 0;
};

// What left for one receiver, or else for one host.
struct Received {
  std::string receiver;
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t body_bytes = 0;
  bool is_model = true;  // It got nothing but model calls.
};

struct Refused {
  std::string reason;
  std::string kind;
  std::string host;
  uint64_t count = 0;
  std::string first;  // Its time.
  std::string example;
  std::string detail;
};

struct Fetched {
  std::string ecosystem;
  std::string name;
  std::string version;
  uint64_t bytes = 0;
};

struct Unfinished {
  std::string time;
  std::string subject;
  std::string account;
};

struct SessionReport {
  std::string name;
  std::string command;
  std::string folder;
  bool was_scanned = true;  // For secrets, under each of its policies.
  std::string started;
  std::string ended;  // Empty if the log has no end for it.
  uint64_t allowed = 0;
  uint64_t refused = 0;
  uint64_t routine = 0;
  uint64_t sent = 0;
  uint64_t received = 0;

  Story story;

  // The largest or most frequent first.
  std::vector<Upload> uploads;
  std::vector<Received> receivers;
  std::vector<Refused> denials;
  std::vector<Fetched> packages;
  std::vector<Unfinished> unfinished;
  uint64_t more_unfinished = 0;
  std::vector<Finding> findings;
};

// Crossings over time, in a bounded number of steps of equal length.
struct Timeline {
  struct Step {
    uint64_t allowed = 0;
    uint64_t refused = 0;
    uint64_t sent = 0;
  };
  static constexpr int64_t kMaxSteps = 96;

  void add(int64_t ms, const Step& step);

  int64_t step_ms = 1;
  std::map<int64_t, Step> steps;  // By their number since 1970.
};

struct Report {
  std::vector<SessionReport> sessions;
  Timeline timeline;
  Scanned logs;
};

// Throws an Error as scan() does.
Report make_report(Scan order);

std::string report_as_json(const Report& report);
std::string report_as_text(const Report& report, bool has_colour, bool shows_details);
std::string sessions_as_text(const Report& report, bool has_colour);
std::string report_as_html(const Report& report);

}  // namespace outgate
