// A session's report as tables, which the text and the page both show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace outgate {

struct Cell {
  std::string text;
  std::optional<uint64_t> number;  // To sort by.
};

struct Table {
  std::string_view title;
  std::vector<std::string_view> columns;
  std::vector<std::vector<Cell>> rows;
  uint64_t more = 0;      // Rows that were not kept.
  bool is_minor = false;  // Its first few rows say enough.
};

// Those that have rows: what a session changed, was refused, asked and read; and what unfolds on demand.
std::vector<Table> story_of(const SessionReport& session);
std::vector<Table> details_of(const SessionReport& session);
// A row for each session.
Table overview_of(const Report& report);

// For a session that has no findings.
std::string what_was_looked_for(const SessionReport& session);
// "Model calls: 12 to api.example.com as key, sent 1.2 MB". Empty if there were none.
std::string models_of(const SessionReport& session);
// "claude in /home/me/app". Empty if the log does not say.
std::string command_of(const SessionReport& session);
// "12 allowed, 3 refused; sent 1.2 MB, received 40 kB".
std::string totals_of(const SessionReport& session);
std::string times_of(const SessionReport& session);

}  // namespace outgate
