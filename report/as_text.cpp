#include <fmt/core.h>
#include <span>

#include "base/text.hpp"
#include "report/tables.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxRows = 20;
constexpr size_t kWidestColumn = 48;  // A longer cell pushes the rest of its own row along.

std::string table_text(const Table& table, bool has_colour) {
  const std::span rows(table.rows.data(), std::min(table.rows.size(), kMaxRows));
  std::vector<size_t> widths;
  std::vector<Cell> heads;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    heads.push_back({std::string(table.columns[i]), rows.front()[i].number});
    widths.push_back(table.columns[i].size());
    for (const std::vector<Cell>& row : rows)
      widths[i] = std::max(widths[i], std::min(row[i].text.size(), kWidestColumn));
  }
  const auto line_of = [&](const std::vector<Cell>& row) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i].number ? fmt::format("  {:>{}}", row[i].text, widths[i])
                            : fmt::format("  {:{}}", row[i].text, widths[i]);
    return line.erase(line.find_last_not_of(' ') + 1);
  };
  std::string out = fmt::format("\n{}\n{}\n", inked(Ink::bold, table.title, has_colour),
                                inked(Ink::faint, line_of(heads), has_colour));
  for (const std::vector<Cell>& row : rows) out += line_of(row) + '\n';
  if (const uint64_t more = table.more + table.rows.size() - rows.size(); more > 0)
    out += fmt::format("  and {} more{}\n", grouped(more),
                       rows.size() < table.rows.size() ? "; see --format html or json" : "");
  return out;
}

std::string findings_text(const std::vector<Finding>& findings, bool has_colour) {
  if (findings.empty()) return '\n' + inked(Ink::green, "No findings", has_colour) + '\n';
  std::string out = '\n' + inked(Ink::bold, "Findings", has_colour) + '\n';
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), kMaxRows))) {
    const std::string severity = fmt::format("{:6}", finding.severity());
    out += fmt::format("  {}  {} ({})\n",
                       inked(finding.severity() == "high" ? Ink::red : Ink::yellow, severity, has_colour),
                       finding.summary(), count_of(finding.count, "time"));
    for (const std::string& line : finding.evidence)
      out += fmt::format("          {}\n", inked(Ink::faint, line, has_colour));
  }
  if (findings.size() > kMaxRows)
    out += fmt::format("  and {} more; see --format html or json\n", findings.size() - kMaxRows);
  return out;
}

}  // namespace

std::string report_as_text(const Report& report, bool has_colour) {
  std::string out;
  for (const SessionReport& session : report.sessions) {
    out += fmt::format("{}{}, {}\n{}\n", out.empty() ? "" : "\n\n",
                       inked(Ink::bold, "Session " + session.name, has_colour), times_of(session),
                       totals_of(session));
    out += findings_text(session.findings, has_colour);
    for (const Table& table : tables_of(session)) out += table_text(table, has_colour);
  }
  return out.empty() ? "The logs have no sessions.\n" : out;
}

}  // namespace outgate
