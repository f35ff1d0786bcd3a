#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/yaml/units.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

Cell counted(uint64_t number, bool is_at_least = false) {
  return {(is_at_least ? ">= " : "") + grouped(number), number};
}

Table uploads_of(const SessionReport& session) {
  Table table{"Sent, by host and account", {"Destination", "Account", "Requests", "Bytes", "Body bytes"}};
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
  Table table{"The largest bodies", {"Request", "Account", "Bytes", "SHA-256"}};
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

Cell sized(uint64_t bytes) { return {size_text(bytes), bytes}; }

std::string with_result(const Episode& one) {
  return one.result.empty() ? one.summary : fmt::format("{} ({})", one.summary, one.result);
}

// A summary that is not the request itself needs its receiver beside it.
std::string with_receiver(const Episode& one) {
  return contains(one.summary, cut(one.receiver, "/").before)
             ? one.summary
             : fmt::format("{}: {}", one.receiver, one.summary);
}

// By receiver, and those with the weightiest deed first.
Table changes_of(const Story& story) {
  std::vector<const Episode*> changes;
  std::map<std::string_view, Deed> weightiest;
  for (const Episode& one : story.activity) {
    if (one.deed == Deed::read) continue;
    changes.push_back(&one);
    Deed& deed = weightiest.try_emplace(one.receiver, one.deed).first->second;
    deed = std::min(deed, one.deed);
  }
  std::ranges::stable_sort(changes, {}, [&](const Episode* one) {
    return std::tuple(weightiest[one->receiver], one->receiver, one->deed);
  });
  Table table{"Changed outside", {"Receiver", "What", "Account", "Times", "Sent"}, {}, story.more_changes};
  for (const Episode* one : changes)
    table.rows.push_back(
        {{one->receiver}, {with_result(*one)}, {one->account}, counted(one->count), sized(one->bytes)});
  return table;
}

std::vector<Table> with_rows(std::vector<Table> tables) {
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace

std::vector<Table> story_of(const SessionReport& session) {
  const Story& story = session.story;
  Table refusals{"Refused", {"Attempt", "Times", "Why"}, {}, story.more_refusals};
  for (const Episode& one : story.refusals)
    refusals.rows.push_back(
        {{with_receiver(one)},
         counted(one.count),
         {one.detail.empty() ? one.result : fmt::format("{} ({})", one.detail, one.result)}});
  Table asked{"Asked", {"Request", "Times", "Answer", "By"}, {}, story.more_approvals};
  for (const Episode& one : story.approvals)
    asked.rows.push_back({{with_receiver(one)}, counted(one.count), {one.result}, {one.detail}});
  Table reads{"Read", {"Request", "Times", "Sent"}, {}, story.more_reads, true};
  for (const Episode& one : story.activity) {
    if (one.deed == Deed::read)
      reads.rows.push_back({{with_receiver(one) + (one.result.empty() ? "" : " (" + one.result + ')')},
                            counted(one.count),
                            sized(one.bytes)});
  }
  Table packages{"Packages", {"Ecosystem", "Name", "Version", "Bytes"}, {}, 0, true};
  for (const Fetched& one : session.packages)
    packages.rows.push_back({{one.ecosystem}, {one.name}, {one.version}, counted(one.bytes)});
  Table unfinished{"Unfinished: any part of these may have left",
                   {"Time", "Request", "Account"},
                   {},
                   session.more_unfinished};
  for (const Unfinished& one : session.unfinished)
    unfinished.rows.push_back({{one.time}, {one.subject}, {one.account}});
  return with_rows({changes_of(story), std::move(unfinished), std::move(refusals), std::move(asked),
                    std::move(reads), std::move(packages)});
}

std::vector<Table> details_of(const SessionReport& session) {
  Table receivers{"Sent, by receiver", {"Receiver", "Requests", "Bytes", "Body bytes"}};
  for (const Received& one : session.receivers)
    receivers.rows.push_back(
        {{one.receiver}, counted(one.requests), counted(one.bytes), counted(one.body_bytes)});
  return with_rows({std::move(receivers), uploads_of(session), bodies_of(session)});
}

Table overview_of(const Report& report) {
  Table table{
      "Sessions",
      {"Started (UTC)", "Session", "Command", "Folder", "Allowed", "Changes", "Refused", "Sent", "Findings"}};
  for (const SessionReport& session : report.sessions) {
    uint64_t changes = session.story.more_changes;
    for (const Episode& one : session.story.activity) changes += one.deed == Deed::read ? 0 : one.count;
    std::vector<std::string> findings;
    for (const std::string_view severity : {"high", "medium", "low"}) {
      if (const auto count = std::ranges::count(session.findings, severity, &Finding::severity); count > 0)
        findings.push_back(fmt::format("{} {}", count, severity));
    }
    table.rows.push_back({{replace_all(session.started.substr(0, 16), "T", " ")},
                          {session.name},
                          {session.command},
                          {session.folder},
                          counted(session.allowed),
                          counted(changes),
                          counted(session.refused),
                          sized(session.sent),
                          {join(findings, ", ")}});
  }
  return table;
}

std::string what_was_looked_for(const SessionReport& session) {
  return fmt::format(
      "No findings among what was looked for: strangers' credentials, misplaced placeholders, DNS tunnels, "
      "refused "
      "pushes and uploads, spent budgets, and edits to the log. {}",
      session.was_scanned
          ? "Nor did `scan` see a well-known secret, but it cannot see into a git pack, an archive or a "
            "tunnel."
          : "What allowed requests carried was not searched for secrets, since the policy has no `scan`.");
}

std::string models_of(const SessionReport& session) {
  constexpr size_t kMaxNamed = 4;
  std::vector<std::string> parts;
  for (const Episode& one : session.story.models) {
    if (parts.size() < kMaxNamed)
      parts.push_back(fmt::format("{} to {} as {}, sent {}", grouped(one.count), one.receiver, one.account,
                                  size_text(one.bytes)));
  }
  if (session.story.models.size() > kMaxNamed) parts.emplace_back("and others");
  return parts.empty() ? "" : "Model calls: " + join(parts, "; ");
}

std::string command_of(const SessionReport& session) {
  return session.command + (session.folder.empty() ? "" : " in " + session.folder);
}

std::string totals_of(const SessionReport& session) {
  return fmt::format("{} allowed, {} refused; sent {}{}, received {}", grouped(session.allowed),
                     grouped(session.refused), session.unfinished.empty() ? "" : "at least ",
                     size_text(session.sent), size_text(session.received));
}

std::string times_of(const SessionReport& session) {
  const auto plain = [](const std::string& time) { return replace_all(time.substr(0, 19), "T", " "); };
  const std::string start = plain(session.started), end = plain(session.ended);
  if (end.empty()) return fmt::format("From {} UTC, with no end in the log", start);
  return fmt::format("{} to {} UTC", start,
                     end.size() > 11 && end.starts_with(start.substr(0, 11)) ? end.substr(11) : end);
}

}  // namespace outgate
