#include "report/report.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "report/sighting.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxSessions = 50'000;
constexpr size_t kMaxUnfinished = 100;

// Rows by a key of up to three parts. Without room, the rest share one row, so that sums stay exact.
template <typename Row>
class Rows {
 public:
  template <typename Make>
  Row& find(const std::string& key, Room& room, Make make, const Row& others) {
    if (const auto found = rows_.find(key); found != rows_.end()) return found->second;
    return room.take() ? rows_.emplace(key, make()).first->second
                       : rows_.try_emplace("", others).first->second;
  }

  std::vector<Row> take() {
    std::map<std::string, Row> sorted(std::make_move_iterator(rows_.begin()),
                                      std::make_move_iterator(rows_.end()));
    std::vector<Row> rows;
    rows.reserve(sorted.size());
    for (auto& [key, row] : sorted) rows.push_back(std::move(row));
    return rows;
  }

 private:
  std::unordered_map<std::string, Row> rows_;
};

class Tally {
 public:
  void add(const Record& event);
  void add(const Attempt& attempt, Room& room);
  SessionReport finish(const std::string& name, const std::vector<Problem>& problems);

 private:
  void add_denial(const Attempt& attempt, Room& room);
  void add_upload(const Attempt& attempt, Room& room);
  void add_package(const Attempt& attempt, Room& room);

  SessionReport report_;
  Rows<Upload> uploads_;
  Rows<Received> receivers_;
  Rows<Refused> denials_;
  Rows<Fetched> packages_;
  Findings findings_;
  StoryTeller story_;
  bool has_start_ = false;
};

void Tally::add(const Record& event) {
  const std::string_view what = event.json["event"].view();
  if (report_.started.empty()) report_.started = printable(event.time(), 24);
  if (what == "start") {
    has_start_ = true;
    report_.command = printable(recorded_bytes(event.json["command"]), 60);
    report_.folder = printable(recorded_bytes(event.json["folder"]));
  }
  if (what == "start" || what == "policy") report_.was_scanned = report_.was_scanned && event.json["scan"];
  if (what == "start" || what == "end") report_.ended = what == "end" ? printable(event.time(), 24) : "";
}

void Tally::add(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  if (report_.started.empty()) report_.started = printable(attempt.time, 24);
  findings_.add(attempt, room);
  story_.add(attempt, room);
  if (crossing.routine) {
    report_.routine += crossing.count;
  } else if (attempt.refused_for() != Reason::none) {
    add_denial(attempt, room);
  } else if (crossing.gets_outcome() && crossing.kind != CrossingKind::lookup) {
    ++report_.allowed;
  }
  if (crossing.gets_outcome()) add_upload(attempt, room);
  if (attempt.outcome != nullptr && attempt.outcome->status / 100 == 2) add_package(attempt, room);
}

void Tally::add_denial(const Attempt& attempt, Room& room) {
  const Crossing& crossing = attempt.crossing;
  const std::string reason(name_of(attempt.refused_for())), kind(name_of(crossing.kind)),
      host = printable(crossing.host);
  const auto make = [&] {
    return Refused{reason,
                   kind,
                   host,
                   0,
                   printable(attempt.time, 24),
                   brief(crossing),
                   printable(crossing.refusal.detail)};
  };
  denials_.find(reason + '\n' + kind + host, room, make, {"(others)"}).count += crossing.count;
  report_.refused += crossing.count;
}

void keep_if_large(Upload& upload, const Attempt& attempt, Room& room) {
  const Outcome& outcome = *attempt.outcome;
  const auto describe_body = [&] {
    return SentBody{printable(attempt.time, 24), brief(attempt.crossing),
                    std::string(name_of(outcome.result)), outcome.body_sent,
                    printable(outcome.body_sha256, 64)};
  };
  // Until the report is finished they are a heap, with the smallest first.
  if (upload.bodies.size() < Upload::kMaxBodies && room.take()) {
    upload.bodies.push_back(describe_body());
    std::ranges::push_heap(upload.bodies, std::greater(), &SentBody::bytes);
    return;
  }
  ++upload.more_bodies;
  if (upload.bodies.empty() || upload.bodies.front().bytes >= outcome.body_sent) return;
  std::ranges::pop_heap(upload.bodies, std::greater(), &SentBody::bytes);
  upload.bodies.back() = describe_body();
  std::ranges::push_heap(upload.bodies, std::greater(), &SentBody::bytes);
}

void Tally::add_upload(const Attempt& attempt, Room& room) {
  const Outcome* outcome = attempt.outcome;
  if (outcome != nullptr && outcome->sent == 0 && outcome->result != Result::complete && !outcome->address)
    return;
  const std::string host = printable(attempt.crossing.host), account = account_of(attempt.crossing);
  Upload& upload = uploads_.find(host + '\n' + account, room,
                                 [&] {
                                   return Upload{host, account};
                                 },
                                 {"(others)", "(others)"});
  ++upload.requests;
  const std::string name = receiver_of(attempt.crossing);
  Received& receiver = receivers_.find(name, room, [&] { return Received{name}; }, {"(others)"});
  ++receiver.requests;
  receiver.is_model = receiver.is_model && attempt.crossing.operation.starts_with("service ");
  if (outcome == nullptr) {
    ++upload.unfinished;
    if (report_.unfinished.size() < kMaxUnfinished && room.take()) {
      report_.unfinished.push_back({printable(attempt.time, 24), brief(attempt.crossing), account});
    } else {
      ++report_.more_unfinished;
    }
    return;
  }
  upload.bytes += outcome->sent;
  upload.body_bytes += outcome->body_sent;
  upload.received += outcome->received;
  receiver.bytes += outcome->sent;
  receiver.body_bytes += outcome->body_sent;
  report_.sent += outcome->sent;
  report_.received += outcome->received;
  if (outcome->body_sent > 0) keep_if_large(upload, attempt, room);
}

void Tally::add_package(const Attempt& attempt, Room& room) {
  const std::optional<Sighting> download = sight_download(attempt.crossing);
  if (!download || !download->is_file || attempt.crossing.method != "GET") return;
  const Fetched row{std::string(download->ecosystem->name), printable(download->name),
                    printable(download->version)};
  packages_
      .find(row.ecosystem + '\n' + row.name + '\n' + row.version, room, [&] { return Fetched(row); },
            {"(others)"})
      .bytes += attempt.outcome->received;
}

SessionReport Tally::finish(const std::string& name, const std::vector<Problem>& problems) {
  // Any session's records may be among those that a break hides.
  for (const Problem& problem : problems) {
    if (problem.kind == Problem::Kind::broken || problem.kind == Problem::Kind::lost) findings_.add(problem);
  }
  report_.name = printable(name);
  report_.findings = findings_.list();
  report_.was_scanned = report_.was_scanned && has_start_;
  report_.story = story_.finish();
  report_.receivers = receivers_.take();
  std::ranges::stable_sort(report_.receivers, std::greater(), &Received::bytes);
  report_.uploads = uploads_.take();
  report_.denials = denials_.take();
  report_.packages = packages_.take();
  std::ranges::stable_sort(report_.uploads, std::greater(), &Upload::bytes);
  std::ranges::stable_sort(report_.denials, std::greater(), &Refused::count);
  for (Upload& upload : report_.uploads)
    std::ranges::sort(upload.bodies, [](const SentBody& a, const SentBody& b) {
      return std::tie(b.bytes, a.time, a.subject) < std::tie(a.bytes, b.time, b.subject);
    });
  return std::move(report_);
}

void add_to_timeline(Timeline& timeline, const Attempt& attempt) {
  const bool is_refused = attempt.refused_for() != Reason::none;
  if (attempt.crossing.routine || attempt.crossing.kind == CrossingKind::lookup ||
      (!is_refused && !attempt.crossing.gets_outcome()))
    return;
  const std::optional<WallTime> time = parse_rfc3339(attempt.time);
  if (!time || *time < WallTime()) return;
  timeline.add(time->time_since_epoch() / std::chrono::milliseconds(1),
               {is_refused ? 0U : 1U, is_refused ? attempt.crossing.count : 0,
                attempt.outcome != nullptr ? attempt.outcome->sent : 0});
}

void add_step(Timeline::Step& sum, const Timeline::Step& step) {
  sum.allowed += step.allowed;
  sum.refused += step.refused;
  sum.sent += step.sent;
}

}  // namespace

void Timeline::add(int64_t ms, const Step& step) {
  add_step(steps[ms / step_ms], step);
  for (; steps.rbegin()->first - steps.begin()->first >= kMaxSteps; step_ms *= 2) {
    for (const auto& [number, old] : std::exchange(steps, {})) add_step(steps[number / 2], old);
  }
}

Report make_report(Scan order) {
  Report report;
  Room room;
  std::map<std::string, Tally, std::less<>> tallies;
  const auto tally_of = [&](std::string_view session) -> Tally& {
    if (const auto found = tallies.find(session); found != tallies.end()) return found->second;
    if (tallies.size() == kMaxSessions)
      fail("the logs have more than {} sessions; choose some with --session", kMaxSessions);
    return tallies[std::string(session)];
  };
  order.on_event = [&](const Record& event) { tally_of(event.session()).add(event); };
  order.on_attempt = [&](const Attempt& attempt) {
    tally_of(attempt.session).add(attempt, room);
    add_to_timeline(report.timeline, attempt);
  };
  report.logs = scan(order);
  for (auto& [name, tally] : tallies) report.sessions.push_back(tally.finish(name, report.logs.problems));
  std::ranges::stable_sort(report.sessions, {}, &SessionReport::started);
  return report;
}

}  // namespace outgate
