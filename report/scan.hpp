// Reading logs from start to end, in bounded memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "audit/key.hpp"
#include "audit/reader.hpp"

namespace outgate {

// A crossing, with its outcome if the log has one.
struct Attempt {
  std::string_view session;
  std::string_view time;
  const Crossing& crossing;
  const Outcome* outcome = nullptr;

  // What refused it, at once or later.
  Reason refused_for() const;
  // Those of its crossing; or of its outcome, which has those too.
  const FoundSecrets& secrets() const {
    return outcome != nullptr && !outcome->secrets.kinds.empty() ? outcome->secrets : crossing.secrets;
  }
  bool is_websocket() const { return outcome != nullptr && outcome->status == 101; }
};

struct Problem {
  enum class Kind { copy, damaged, unknown, lacks_start, broken, lost, not_signed };
  Kind kind;
  std::string file;
  uint64_t line;
  std::string text;

  std::string where_and_what() const;
};

struct Scan {
  std::vector<std::string> files;
  std::vector<std::string> sessions;  // Empty: all.
  std::optional<AuditKey> key;        // Whose signatures must cover every record.

  std::function<void(const Attempt&)> on_attempt;
  std::function<void(const Record&)> on_event;
  std::function<void(uint64_t done, uint64_t total)> on_progress;  // In bytes. The total may be 0.
};

struct Scanned {
  uint64_t records = 0;
  std::vector<Problem> problems;  // The first few of each kind.
  uint64_t more_problems = 0;
  std::vector<std::string> open_sessions;  // With no `end` record.
  std::string head;
  uint64_t chains = 0;
};

// Files are read oldest first, whatever their order. Throws an Error if one cannot be read or is no log, or
// if a session that was asked for is in none.
Scanned scan(const Scan& order);

}  // namespace outgate
