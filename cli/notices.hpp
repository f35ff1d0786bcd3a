#pragma once

#include <string>
#include <unordered_set>

#include "cli/refresher.hpp"
#include "identity/sources.hpp"
#include "net/job.hpp"
#include "session/session.hpp"

namespace outgate {

// Tells the person who started Outgate what was refused, on stderr: each distinct denial once, and a summary.
class Notices : NonMovable {
 public:
  struct Summary {
    Session::Totals totals;
    uint64_t refused = 0;
    std::string log;
    std::string head;
  };

  Notices() : printer_(print_when_possible()) {}

  static void print_now(const std::vector<std::string>& lines);
  void add(const Denial& denial);
  // Something other than a denial. It too is printed once.
  void add_line(const std::string& text) { hold("outgate: " + text + '\n', ""); }
  void print_summary(const Summary& summary);

 private:
  void hold(const std::string& line, const std::string& advice);
  Task<> print_when_possible();

  std::unordered_set<std::string> seen_;
  bool overflowed_ = false;
  std::string held_;
  Event added_;
  Job printer_;
};

// Those of a session in this process.
class SessionNotices : NonMovable {
 public:
  SessionNotices(Session& session, bool quiet, const std::vector<std::string>& first_lines);
  ~SessionNotices();

  // After the session has ended.
  void print_summary();

 private:
  Session& session_;
  std::optional<Notices> notices_;
};

// What a Refresher takes for such a session.
Refresher::OnReading replacing_in(Session& session);
inline auto noting_in(Session& session) {
  return [&session](const std::string& line) { session.note(line); };
}

}  // namespace outgate
