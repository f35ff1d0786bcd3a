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
  uint64_t more = 0;  // Rows that were not kept.
};

// Those that have rows.
std::vector<Table> tables_of(const SessionReport& session);
// "12 allowed, 3 refused; sent 1.2 MB, received 40 kB".
std::string totals_of(const SessionReport& session);
std::string times_of(const SessionReport& session);

}  // namespace outgate
