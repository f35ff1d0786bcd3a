#include "report/tables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "policy/yaml/units.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

Cell counted(uint64_t number, bool is_at_least = false) {
  return {(is_at_least ? ">= " : "") + grouped(number), number};
}

Table uploads_of(const SessionReport& session) {
  Table table{"Uploads", {"Destination", "Account", "Requests", "Bytes", "Body bytes"}};
  for (const Upload& upload : session.uploads) {
    const bool is_open = upload.unfinished > 0;
    table.rows.push_back({{upload.host},
                          {upload.account},
                          counted(upload.requests),
                          counted(upload.bytes, is_open),
                          counted(upload.body_bytes, is_open)});
  }
  return table;
}

Table bodies_of(const SessionReport& session) {
  Table table{"Bodies", {"Request", "Account", "Bytes", "SHA-256"}};
  for (const Upload& upload : session.uploads) {
    table.more += upload.more_bodies;
    for (const SentBody& body : upload.bodies) {
      const std::string subject =
          body.result == "complete" ? body.subject : fmt::format("{} ({})", body.subject, body.result);
      table.rows.push_back({{subject}, {upload.account}, counted(body.bytes), {body.sha256}});
    }
  }
  std::ranges::stable_sort(table.rows, std::greater(),
                           [](const std::vector<Cell>& row) { return row[2].number; });
  return table;
}

}  // namespace

std::vector<Table> tables_of(const SessionReport& session) {
  Table denials{"Refused", {"Reason", "Times", "For example"}};
  for (const Refused& one : session.denials)
    denials.rows.push_back({{one.reason}, counted(one.count), {one.example}});
  Table packages{"Packages", {"Ecosystem", "Name", "Version", "Bytes"}};
  for (const Fetched& one : session.packages)
    packages.rows.push_back({{one.ecosystem}, {one.name}, {one.version}, counted(one.bytes)});
  Table unfinished{"Unfinished: any part of these may have left",
                   {"Time", "Request", "Account"},
                   {},
                   session.more_unfinished};
  for (const Unfinished& one : session.unfinished)
    unfinished.rows.push_back({{one.time}, {one.subject}, {one.account}});

  std::vector<Table> tables = {uploads_of(session), bodies_of(session), std::move(denials),
                               std::move(packages), std::move(unfinished)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

std::string totals_of(const SessionReport& session) {
  return fmt::format("{} allowed, {} refused; sent {}{}, received {}", grouped(session.allowed),
                     grouped(session.refused), session.unfinished.empty() ? "" : "at least ",
                     size_text(session.sent), size_text(session.received));
}

std::string times_of(const SessionReport& session) {
  return session.ended.empty() ? fmt::format("from {}, with no end in the log", session.started)
                               : fmt::format("{} to {}", session.started, session.ended);
}

}  // namespace outgate
