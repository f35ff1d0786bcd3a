#include <fmt/format.h>
#include <page_assets.hpp>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "report/markup.hpp"
#include "report/pictures.hpp"
#include "report/tables.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

// The browser runs nothing and fetches nothing but what has these hashes.
std::string source_hash(std::string_view text) {
  return fmt::format("'sha256-{}'", base64_encode(from_hex(sha256_hex(text))));
}

// The rest of the page stays in view beside a table with up to this many rows.
constexpr size_t kMaxUnfolded = 12;

std::string table_html(const Table& table) {
  std::string out = R"(<div class="wide"><table><thead><tr>)";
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
      out +=
          fmt::format(R"(<td data-name="{}"{}>{}</td>)", table.columns[i], attributes, escaped(row[i].text));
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

std::string folded(std::string_view title, const std::string& content, bool is_open = false) {
  return fmt::format("\n<details{}><summary>{}</summary>{}</details>", is_open ? " open" : "", title,
                     content);
}

std::string part_html(const Table& table) {
  return folded(fmt::format(R"({} <span class="faint">{}</span>)", table.title,
                            grouped(table.rows.size() + table.more)),
                table_html(table), !table.is_minor || table.rows.size() <= kMaxUnfolded);
}

std::string finding_html(const Finding& finding, std::string_view session) {
  return fmt::format(R"(<div class="finding {0}"><b>{0}</b> {1} <span class="faint">{2}{3}</span>{4}</div>)",
                     finding.severity(), escaped(finding.summary()),
                     finding.count > 1 ? count_of(finding.count, "time") : "",
                     session.empty() ? "" : " in " + escaped(session), list_html(finding.evidence));
}

std::string problems_html(const Scanned& logs) {
  std::vector<std::string> problems;
  std::ranges::transform(logs.problems, std::back_inserter(problems), &Problem::where_and_what);
  return problems.empty()
             ? ""
             : fmt::format(R"(<div class="finding low"><b>log</b> Not every line is in order{}</div>)",
                           list_html(problems));
}

std::string session_html(const SessionReport& session) {
  std::string out =
      fmt::format(R"(<p class="faint">{}; {}</p>)", escaped(times_of(session)), totals_of(session));
  out += session.findings.empty()
             ? fmt::format(R"(<p class="note">{}</p>)", escaped(what_was_looked_for(session)))
             : "<h3>Needs attention</h3>";
  for (const Finding& finding : session.findings) out += finding_html(finding, "");
  for (const Table& table : story_of(session)) out += part_html(table);
  if (const std::string models = models_of(session); !models.empty())
    out += fmt::format("<p>{}</p>", escaped(models));
  if (const std::string bars = receivers_picture(session); !bars.empty())
    out += folded("Where the bytes went, apart from model calls", bars);
  for (const Table& table : details_of(session)) out += folded(table.title, table_html(table));
  return out;
}

std::string name_html(const SessionReport& session) {
  return fmt::format(R"(Session {} <span class="faint">{}</span>)", escaped(session.name),
                     escaped(command_of(session)));
}

std::string overview_html(const Report& report) {
  std::vector<std::pair<const Finding*, const SessionReport*>> all;
  for (const SessionReport& session : report.sessions) {
    for (const Finding& finding : session.findings) all.emplace_back(&finding, &session);
  }
  std::ranges::stable_sort(all, {}, [](const auto& one) { return one.first->kind; });
  std::string first, rest;
  for (size_t i = 0; i < all.size(); ++i)
    (i < kMaxUnfolded ? first : rest) += finding_html(*all[i].first, all[i].second->name);
  std::string out = fmt::format("<h1>{}</h1>", count_of(report.sessions.size(), "session"));
  out += all.empty()
             ? R"(<p class="note">None raised a finding. Each says below what was looked for.</p>)"
             : "<h3>Needs attention</h3>" + first + (rest.empty() ? "" : folded("Further findings", rest));
  if (!report.sessions.empty()) out += R"(<div id="overview">)" + part_html(overview_of(report)) + "</div>";
  for (const SessionReport& session : report.sessions)
    out += fmt::format(R"(<details class="session"><summary>{}</summary>{}</details>)", name_html(session),
                       session_html(session));
  return out;
}

}  // namespace

std::string report_as_html(const Report& report) {
  std::string out = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src {}; script-src {}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>Outgate report</title><style>{}</style></head><body><main>
<input id="filter" type="search" placeholder="Filter the tables" aria-label="Filter the tables">)",
                                source_hash(kPageStyle), source_hash(kPageScript), kPageStyle);
  out += report.sessions.size() == 1 ? fmt::format("<h1>{}</h1>{}", name_html(report.sessions.front()),
                                                   session_html(report.sessions.front()))
                                     : overview_html(report);
  if (!report.timeline.steps.empty()) out += folded("Timeline", timeline_picture(report.timeline));
  out += problems_html(report.logs);
  return out + fmt::format("</main><script>{}</script></body></html>\n", kPageScript);
}

}  // namespace outgate
