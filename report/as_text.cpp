#include <fmt/format.h>
#include <span>

#include "base/text.hpp"
#include "report/tables.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxRows = 20;
constexpr size_t kMaxMinorRows = 8;
constexpr size_t kWidestColumn = 56;  // A longer cell pushes the rest of its own row along.
constexpr size_t kWidestLine = 100;
constexpr size_t kMaxToldInFull = 3;  // Of more sessions, only those with findings are.

class Writer {
 public:
  Writer(bool has_colour, bool shows_all) : has_colour_(has_colour), shows_all_(shows_all) {}

  void add_heading(std::string_view title) { out += '\n' + inked(Ink::bold, title, has_colour_) + '\n'; }
  void add_rows(const Table& table, size_t most, std::string_view indent = "  ");
  void add_session(const SessionReport& session);

  std::string out;

 private:
  void add_paragraph(std::string_view text);
  void add_findings(const SessionReport& session);

  bool has_colour_;
  bool shows_all_;
};

void Writer::add_rows(const Table& table, size_t most, std::string_view indent) {
  const std::span rows(table.rows.data(), std::min(table.rows.size(), shows_all_ ? SIZE_MAX : most));
  std::vector<size_t> widths;
  std::vector<Cell> heads;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    heads.push_back({std::string(table.columns[i]), rows.front()[i].number});
    widths.push_back(table.columns[i].size());
    for (const std::vector<Cell>& row : rows)
      widths[i] = std::max(widths[i], std::min(row[i].text.size(), kWidestColumn));
  }
  const auto line_of = [&](const std::vector<Cell>& row) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i].number ? fmt::format("{:>{}}  ", row[i].text, widths[i])
                            : fmt::format("{:{}}  ", row[i].text, widths[i]);
    return line.erase(line.find_last_not_of(' ') + 1);
  };
  out += inked(Ink::faint, line_of(heads), has_colour_) + '\n';
  for (const std::vector<Cell>& row : rows) out += line_of(row) + '\n';
  if (const uint64_t more = table.more + table.rows.size() - rows.size(); more > 0)
    out += fmt::format("  and {} more{}\n", grouped(more),
                       rows.size() < table.rows.size() ? "; see --details" : "");
}

void Writer::add_paragraph(std::string_view text) {
  for (out += '\n'; !text.empty();) {
    const size_t size =
        text.size() <= kWidestLine ? text.size() : std::min(text.rfind(' ', kWidestLine), text.size());
    out.append(text.substr(0, size)) += '\n';
    text = trim(text.substr(size));
  }
}

void Writer::add_findings(const SessionReport& session) {
  const std::vector<Finding>& findings = session.findings;
  if (findings.empty()) return add_paragraph(what_was_looked_for(session));
  add_heading("Needs attention");
  const size_t count = std::min(findings.size(), shows_all_ ? SIZE_MAX : kMaxRows);
  for (const Finding& finding : std::span(findings).first(count)) {
    const std::string severity = fmt::format("{:6}", finding.severity());
    out += fmt::format(
        "  {}  {}{}\n", inked(finding.severity() == "high" ? Ink::red : Ink::yellow, severity, has_colour_),
        finding.summary(), finding.count > 1 ? fmt::format(" ({} times)", grouped(finding.count)) : "");
    for (const std::string& line : finding.evidence)
      out += fmt::format("          {}\n", inked(Ink::faint, line, has_colour_));
  }
  if (findings.size() > count) out += fmt::format("  and {} more; see --details\n", findings.size() - count);
}

void Writer::add_session(const SessionReport& session) {
  const std::string command = command_of(session);
  out += fmt::format("{}{}{}\n{}; {}\n", out.empty() ? "" : "\n\n",
                     inked(Ink::bold, "Session " + session.name, has_colour_),
                     command.empty() ? "" : ": " + command, times_of(session), totals_of(session));
  add_findings(session);
  for (const Table& table : story_of(session)) {
    add_heading(table.title);
    add_rows(table, table.is_minor ? kMaxMinorRows : kMaxRows);
  }
  if (const std::string models = models_of(session); !models.empty()) out += '\n' + models + '\n';
  for (const Table& table : shows_all_ ? details_of(session) : std::vector<Table>()) {
    add_heading(table.title);
    add_rows(table, SIZE_MAX);
  }
}

}  // namespace

std::string sessions_as_text(const Report& report, bool has_colour) {
  if (report.sessions.empty()) return "The logs have no sessions.\n";
  Writer writer(has_colour, true);
  writer.add_rows(overview_of(report), SIZE_MAX, "");
  return std::move(writer.out);
}

std::string report_as_text(const Report& report, bool has_colour, bool shows_details) {
  Writer writer(has_colour, shows_details);
  if (report.sessions.size() != 1) writer.out = sessions_as_text(report, has_colour);
  size_t untold = 0;
  for (const SessionReport& session : report.sessions) {
    if (shows_details || report.sessions.size() <= kMaxToldInFull || !session.findings.empty()) {
      writer.add_session(session);
    } else {
      ++untold;
    }
  }
  if (untold > 0)
    writer.out += fmt::format(
        "\n{} raised no finding, which does not show that nothing left. See one with --session NAME,\n"
        "or all with --details.\n",
        count_of(untold, "session"));
  return std::move(writer.out);
}

}  // namespace outgate
