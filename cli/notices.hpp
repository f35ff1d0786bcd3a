#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "net/job.hpp"
#include "session/session.hpp"

namespace outgate {

// Tells the person who started `run` what was refused, on stderr: each distinct denial once, and a summary.
class Notices : Pinned {
 public:
  explicit Notices(Session& session);
  ~Notices() {
    session_.denials().on_denial = nullptr;
    session_.on_note = nullptr;
  }

  // After the session has ended.
  void print_summary();

 private:
  void add(const Denial& denial);
  void hold(const std::string& line, const std::string& advice);
  Task<> print_when_possible();

  Session& session_;
  std::unordered_set<std::string> seen_;
  bool overflowed_ = false;
  std::string held_;
  Event added_;
  Job printer_;
};

}  // namespace outgate
