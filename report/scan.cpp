#include "report/scan.hpp"

#include <sys/stat.h>
#include <map>
#include <set>

#include "audit/chain.hpp"
#include "audit/coverage.hpp"
#include "audit/lines.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxProblemsOfAKind = 20;
constexpr size_t kMaxWaiting = 32768;  // Crossings. One counts again for each 512 bytes of its line.
constexpr size_t kMaxOpenSessions = 100'000;
constexpr uint64_t kLinesPerProgress = 16384;

// Gives the files' total size. Of two that start alike, as while one is being compressed, the larger stays.
uint64_t sort_by_age(std::vector<std::string>& files, std::vector<Problem>& problems) {
  struct File {
    std::string path;
    std::string first_line;
    std::pair<std::string, uint64_t> start;
    uint64_t size = 0;
  };
  std::vector<File> all;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (std::string& path : std::exchange(files, {})) {
    struct stat status {};
    if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      all.push_back({path});
    } else if (seen.emplace(status.st_dev, status.st_ino).second) {
      Lines lines(path);
      const std::string_view line = lines.next_or_rest().value_or("");
      const Record first = Record::parse(line);
      all.push_back({path,
                     line.empty() ? "" : sha256_hex(line),
                     {printable(first.time()), first.json["seq"].count()},
                     static_cast<uint64_t>(status.st_size)});
    }
  }
  std::ranges::stable_sort(all, [](const File& a, const File& b) {
    return std::tie(a.start, b.size) < std::tie(b.start, a.size);
  });
  std::set<std::string> first_lines;
  uint64_t total = 0;
  for (const File& file : all) {
    if (file.first_line.empty() || first_lines.insert(file.first_line).second) {
      files.push_back(file.path);
      total += file.size;
    } else {
      problems.push_back({Problem::Kind::copy, file.path, 1,
                          "this file was not read, since a larger one starts with the same record"});
    }
  }
  return total;
}

class Scanner {
 public:
  explicit Scanner(const Scan& order) : order_(order), unseen_(order.sessions) {
    if (order.key) coverage_.emplace(*order.key);
  }

  void read(const std::string& path, uint64_t total);
  void note(Problem problem);
  Scanned finish();

 private:
  struct Waiting {
    Record record;
    Crossing crossing;
    size_t weight;
  };
  using Open = std::map<uint64_t, Waiting>;

  void take(Record record, const Lines& lines);
  void take_event(const Record& record, const Lines& lines);
  void take_crossing(Record record, Open& open);
  void take_outcome(const Record& record, Open& open);
  void pass(const Record& record, const Crossing& crossing, const Outcome* outcome) const;
  void give_up(Open& open);

  const Scan& order_;
  std::vector<std::string> unseen_;
  ChainCheck chain_;
  std::optional<Coverage> coverage_;
  std::map<std::string, Open, std::less<>> open_;  // By session.
  size_t waiting_ = 0;
  size_t line_weight_ = 1;
  uint64_t bytes_done_ = 0;
  Scanned result_;
};

void Scanner::read(const std::string& path, uint64_t total) {
  Lines lines(path);
  chain_.start_file();
  const uint64_t before = result_.records;
  uint64_t line_before = 0;
  while (const std::optional<std::string_view> line = lines.next_or_rest()) {
    Record record = Record::parse(*line);
    if (ChainCheck::Link link = chain_.add(*line, record); !link.fault.empty())
      note({link.lacks_start ? Problem::Kind::lacks_start : Problem::Kind::broken, path,
            link.is_line_before ? line_before : lines.number(), std::move(link.fault)});
    if (coverage_) coverage_->add(path, lines.number(), *line, record);
    line_before = lines.number();
    line_weight_ = 1 + line->size() / 512;
    take(std::move(record), lines);
    if (order_.on_progress && lines.number() % kLinesPerProgress == 0)
      order_.on_progress(bytes_done_ + lines.bytes_read(), total);
  }
  bytes_done_ += lines.bytes_read();
  if (lines.is_broken_off())
    note({Problem::Kind::damaged, path, lines.number(), "its compressed data is damaged or cut short"});
  if (line_before > 1 && result_.records == before)
    fail("{} is not an audit log: none of its lines is a record", path);
}

void Scanner::take(Record record, const Lines& lines) {
  if (record.type == Record::Type::damaged)
    return note({Problem::Kind::damaged, lines.path(), lines.number(), "this line is damaged or torn"});
  ++result_.records;
  if (record.type == Record::Type::unknown)
    return note({Problem::Kind::unknown, lines.path(), lines.number(),
                 fmt::format("a record of type `{}` in format {} needs a newer Outgate",
                             printable(record.json["type"].view(), 40), record.json["v"].count())});
  if (record.type == Record::Type::checkpoint) return;
  if (!order_.sessions.empty() && !is_one_of(record.session(), order_.sessions)) return;
  std::erase(unseen_, record.session());
  auto open = open_.find(record.session());
  if (open == open_.end()) {
    if (open_.size() == kMaxOpenSessions)
      fail("more than {} sessions are open at once; choose some with --session", kMaxOpenSessions);
    open = open_.emplace(record.session(), Open()).first;
  } else if (record.type == Record::Type::session && record.json["event"].view() == "start") {
    give_up(open->second);
    if (result_.open_sessions.size() < kMaxOpenSessions) result_.open_sessions.push_back(open->first);
  }
  if (record.type == Record::Type::crossing) return take_crossing(std::move(record), open->second);
  if (record.type == Record::Type::outcome) return take_outcome(record, open->second);
  if (record.type != Record::Type::session) return;  // The crossing that was held says what became of it.
  take_event(record, lines);
  if (record.json["event"].view() != "end") return;
  give_up(open->second);
  open_.erase(open);
}

void Scanner::take_event(const Record& record, const Lines& lines) {
  if (record.json["event"].view() == "records_lost")
    note({Problem::Kind::lost, lines.path(), lines.number(),
          count_of(record.json["lost"].count(), "record") + " before this one could not be written"});
  if (order_.on_event) order_.on_event(record);
}

void Scanner::take_crossing(Record record, Open& open) {
  if (!order_.on_attempt) return;
  Crossing crossing = record.crossing();
  if (!crossing.gets_outcome() || waiting_ >= kMaxWaiting || open.contains(crossing.id))
    return pass(record, crossing, nullptr);
  waiting_ += line_weight_;
  const uint64_t id = crossing.id;
  open.emplace(id, Waiting{std::move(record), std::move(crossing), line_weight_});
}

void Scanner::take_outcome(const Record& record, Open& open) {
  if (!order_.on_attempt) return;
  const Outcome outcome = record.outcome();
  const auto waiting = open.find(outcome.id);
  // Its bytes count even if its crossing is in a file that was not given.
  if (waiting == open.end())
    return pass(record, {.kind = CrossingKind::tunnel, .id = outcome.id, .host = "(unknown)"}, &outcome);
  pass(waiting->second.record, waiting->second.crossing, &outcome);
  waiting_ -= waiting->second.weight;
  open.erase(waiting);
}

void Scanner::pass(const Record& record, const Crossing& crossing, const Outcome* outcome) const {
  order_.on_attempt({record.session(), record.time(), crossing, outcome});
}

void Scanner::give_up(Open& open) {
  for (const auto& [id, waiting] : open) {
    pass(waiting.record, waiting.crossing, nullptr);
    waiting_ -= waiting.weight;
  }
  open.clear();
}

void Scanner::note(Problem problem) {
  if (static_cast<size_t>(std::ranges::count(result_.problems, problem.kind, &Problem::kind)) <
      kMaxProblemsOfAKind) {
    result_.problems.push_back(std::move(problem));
  } else {
    ++result_.more_problems;
  }
}

Scanned Scanner::finish() {
  if (result_.records == 0 && !result_.problems.empty())
    fail("{}, and there are no records", result_.problems.front().where_and_what());
  if (!unseen_.empty()) fail("no record is of the session `{}`", printable(unseen_.front()));
  for (auto& [name, open] : open_) {
    give_up(open);
    result_.open_sessions.push_back(name);
  }
  if (std::optional<Coverage::Fault> fault = coverage_ ? coverage_->finish() : std::nullopt)
    note({Problem::Kind::not_signed, fault->place.file, fault->place.line, fault->text});
  result_.head = chain_.head();
  result_.chains = chain_.starts();
  return std::move(result_);
}

}  // namespace

Reason Attempt::refused_for() const {
  return outcome != nullptr && outcome->result == Result::refused ? outcome->reason : crossing.refusal.reason;
}

std::string Problem::where_and_what() const {
  return fmt::format("{}:{}: {}", file == "-" ? "standard input" : printable(file, 400), line, text);
}

Scanned scan(const Scan& order) {
  std::vector<std::string> files = order.files;
  std::vector<Problem> copies;
  const uint64_t total = sort_by_age(files, copies);
  Scanner scanner(order);
  for (Problem& copy : copies) scanner.note(std::move(copy));
  for (const std::string& path : files) scanner.read(path, total);
  return scanner.finish();
}

}  // namespace outgate
