#pragma once

#include <string>
#include <unordered_set>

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
    std::string session;
    bool has_totals = true;  // A worker that dies gives none.
  };

  Notices() : printer_(print_when_possible()) {}

  static void print_now(const std::vector<std::string>& lines);
  // Lines after its first are advice. A worker may have written it, so it is made safe for a terminal.
  void add(std::string_view notice);
  void print_summary(const Summary& summary);

 private:
  Task<> print_when_possible();

  std::unordered_set<std::string> seen_;
  bool overflowed_ = false;
  std::string held_;
  Event added_;
  Job printer_;
};

}  // namespace outgate
