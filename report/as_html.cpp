#include <fmt/core.h>
#include <page_assets.hpp>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "policy/yaml/units.hpp"
#include "report/markup.hpp"
#include "report/pictures.hpp"
#include "report/tables.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

// The browser runs nothing and fetches nothing but what has these hashes.
std::string source_hash(std::string_view text) {
  const std::string hex = sha256_hex(text);
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) bytes += percent_decode('%' + hex.substr(i, 2));
  return fmt::format("'sha256-{}'", base64_encode(bytes));
}

std::string table_html(const Table& table) {
  std::string out = fmt::format(R"(<h3>{}</h3><div class="wide"><table><thead><tr>)", table.title);
  for (size_t i = 0; i < table.columns.size(); ++i)
    out += fmt::format("<th{}><button>{}</button></th>",
                       table.rows.front()[i].number ? R"( class="number")" : "", table.columns[i]);
  out += "</tr></thead><tbody>";
  for (const std::vector<Cell>& row : table.rows) {
    out += "\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      const std::optional<uint64_t>& number = row[i].number;
      const std::string attributes = number ? fmt::format(R"( class="number" data-value="{}")", *number)
                                     : table.columns[i] == "SHA-256" ? R"( class="hash")"
                                                                     : "";
      out += fmt::format("<td{}>{}</td>", attributes, escaped(row[i].text));
    }
    out += "</tr>";
  }
  return out + "</tbody></table></div>" +
         (table.more > 0 ? fmt::format(R"(<p class="faint">and {} more</p>)", grouped(table.more)) : "");
}

std::string list_html(const std::vector<std::string>& lines) {
  std::string out = "<ul>";
  for (const std::string& line : lines) out += fmt::format("<li>{}</li>", escaped(line));
  return out + "</ul>";
}

std::string findings_html(const Report& report) {
  std::vector<std::pair<const Finding*, const SessionReport*>> all;
  for (const SessionReport& session : report.sessions) {
    for (const Finding& finding : session.findings) all.emplace_back(&finding, &session);
  }
  std::ranges::stable_sort(all, {}, [](const auto& one) { return one.first->kind; });
  std::string out = all.empty() ? R"(<p class="calm">No findings</p>)" : "";
  for (const auto& [finding, session] : all) {
    out += fmt::format(
        R"(<div class="finding {0}"><b>{0}</b> {1} <span class="faint">({2} in {3})</span>{4}</div>)",
        finding->severity(), escaped(finding->summary()), count_of(finding->count, "time"),
        escaped(session->name), list_html(finding->evidence));
  }
  std::vector<std::string> problems;
  problems.reserve(report.logs.problems.size());
  for (const Problem& problem : report.logs.problems) problems.push_back(problem.where_and_what());
  return problems.empty()
             ? out
             : fmt::format(R"({}<div class="finding low"><b>log</b> Not every line is in order{}</div>)", out,
                           list_html(problems));
}

std::string figures_html(const Report& report) {
  SessionReport sum;
  size_t findings = 0;
  bool is_open = false;
  for (const SessionReport& session : report.sessions) {
    sum.allowed += session.allowed;
    sum.refused += session.refused;
    sum.sent += session.sent;
    findings += session.findings.size();
    is_open = is_open || !session.unfinished.empty();
  }
  const auto figure = [](std::string_view name, const std::string& value) {
    return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  };
  return fmt::format("<dl>{}{}{}{}</dl>", figure(is_open ? "Sent, at least" : "Sent", size_text(sum.sent)),
                     figure("Allowed", grouped(sum.allowed)), figure("Refused", grouped(sum.refused)),
                     figure("Findings", grouped(findings)));
}

std::string titled(std::string_view title, const std::string& content) {
  return content.empty() ? "" : fmt::format("\n<h2>{}</h2>{}", title, content);
}

}  // namespace

std::string report_as_html(const Report& report) {
  std::string out =
      fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src {}; script-src {}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>Outgate report</title><style>{}</style></head><body><main>
<h1>What left <span class="faint">{}, {}</span></h1>)",
                  source_hash(kPageStyle), source_hash(kPageScript), kPageStyle,
                  count_of(report.sessions.size(), "session"), count_of(report.logs.records, "record"));
  out += figures_html(report) + titled("Findings", findings_html(report));
  out += titled("Where the bytes went", flow_picture(report.sessions)) +
         titled("Timeline", timeline_picture(report.timeline));
  out +=
      R"(<input id="filter" type="search" placeholder="Filter the tables" aria-label="Filter the tables">)";
  for (const SessionReport& session : report.sessions) {
    out += fmt::format(R"(<section><h2>Session {}</h2><p class="faint">{}<br>{}</p>)", escaped(session.name),
                       escaped(times_of(session)), totals_of(session));
    for (const Table& table : tables_of(session)) out += table_html(table);
    out += "</section>\n";
  }
  return out + fmt::format("</main><script>{}</script></body></html>\n", kPageScript);
}

}  // namespace outgate
