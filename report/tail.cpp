#include "report/tail.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <deque>
#include <thread>

#include "audit/lines.hpp"
#include "audit/reader.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/lru_cache.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"
#include "report/deed.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr auto kLookEvery = std::chrono::milliseconds(100);

// Turns the records that pass the filters into lines.
class View {
 public:
  explicit View(const Tail& order) : order_(order) {}

  // Empty if it is not shown.
  std::string line_of(const Record& record) {
    if (!order_.sessions.empty() && !is_one_of(record.session(), order_.sessions)) return "";
    if (record.type == Record::Type::crossing) return crossing_line(record);
    if (record.type == Record::Type::outcome) return outcome_line(record);
    if (order_.decision || !order_.kinds.empty() || !order_.hosts.empty() ||
        record.type == Record::Type::checkpoint)
      return "";
    if (record.type == Record::Type::approval || record.type == Record::Type::answer)
      return approval_line(record);
    const auto text = [&](std::string_view key) { return printable(recorded_bytes(record.json[key])); };
    return row(
        record, Ink::bold, "", "session",
        text("event") +
            (record.json["command"] ? fmt::format(": {} in {}", text("command"), text("folder")) : ""));
  }

 private:
  bool passes(const Crossing& crossing) const {
    return (order_.kinds.empty() || is_one_of(name_of(crossing.kind), order_.kinds)) &&
           (order_.hosts.empty() || any_matches(order_.hosts, crossing.host));
  }
  bool passes(std::string_view decision) const { return !order_.decision || order_.decision == decision; }
  static std::string key_of(const Record& record) {
    return fmt::format("{} {}", printable(record.session(), 64), record.json["id"].count());
  }

  std::string row(const Record& record, Ink ink, std::string_view word, std::string_view kind,
                  std::string_view rest) const {
    const std::string time = printable(cut(record.time(), "T").after.substr(0, 12));
    return fmt::format("{}  {}  {:7}  {}\n",
                       inked(Ink::faint, fmt::format("{:12}  {:22}", time, printable(record.session(), 64)),
                             order_.has_colour),
                       inked(ink, fmt::format("{:5}", word), order_.has_colour), kind, rest);
  }

  std::string approval_line(const Record& record) const {
    const auto text = [&](std::string_view key) { return printable(record.json[key].view(), 40); };
    if (record.type == Record::Type::approval)
      return row(record, Ink::bold, "held", text("kind"),
                 fmt::format("{} ({})", brief(record.crossing()), text("id")));
    return row(record, Ink::bold, "", "answer",
               fmt::format("{} {} by {} ({})", text("verdict"), text("for"), text("by"), text("id")));
  }

  std::string crossing_line(const Record& record) {
    const Crossing crossing = record.crossing();
    if (!passes(crossing)) return "";
    const Deed deed = deed_of({.crossing = crossing});
    std::string text = describe(deed, crossing);
    if (!contains(text, printable(crossing.host))) text = fmt::format("{}: {}", receiver_of(crossing), text);
    if (!crossing.qtype.empty()) text += fmt::format(" ({})", printable(crossing.qtype, 16));
    if (crossing.identity && crossing.identity->kind != Identity::Kind::anonymous)
      text += " as " + account_of(crossing);
    if (crossing.gets_outcome())
      under_way_.put(key_of(record), {name_of(crossing.kind), text, deed == Deed::model});
    text += secrets_note(crossing.secrets);
    if (!passes(crossing.refusal ? "deny" : "allow")) return "";
    if (crossing.count > 1) text += fmt::format(" ({} times)", crossing.count);
    if (!crossing.refusal)
      return row(record, Ink::green, "allow", name_of(crossing.kind),
                 text + (crossing.observed ? " (observed)" : ""));
    return row(record, crossing.routine ? Ink::faint : Ink::red, "deny", name_of(crossing.kind),
               fmt::format("{}: {}", text, name_of(crossing.refusal.reason)));
  }

  std::string secrets_note(const FoundSecrets& secrets) const {
    return secrets.kinds.empty()
               ? ""
               : ' ' + inked(Ink::red, '[' + secrets_text(secrets) + ']', order_.has_colour);
  }

  // Only an outcome that went wrong, had a secret, or sent a body other than a model call's gets a line.
  std::string outcome_line(const Record& record) {
    const Outcome outcome = record.outcome();
    const auto* started = under_way_.find(key_of(record));
    const bool is_refused = outcome.result == Result::refused;
    if (started == nullptr || !passes(is_refused ? "deny" : "allow") ||
        ((outcome.body_sent == 0 || started->is_model) && outcome.reason == Reason::none &&
         outcome.secrets.kinds.empty()))
      return "";
    const bool is_fine = outcome.reason == Reason::none;
    return row(record, is_refused ? Ink::red : Ink::yellow,
               is_refused ? "deny"
               : is_fine  ? "sent"
                          : "fail",
               started->kind,
               fmt::format("{}: {}{}{} sent{}", started->text, name_of(outcome.reason), is_fine ? "" : ", ",
                           size_text(outcome.body_sent), secrets_note(outcome.secrets)));
  }

  const Tail& order_;
  struct UnderWay {
    std::string_view kind;
    std::string text;
    bool is_model;
  };
  LruCache<UnderWay> under_way_{16384};
};

// One log, through its rotations.
class Source {
 public:
  explicit Source(const std::string& path) : lines_(std::make_unique<Lines>(path)) {
    fstat(lines_->descriptor(), &opened_);
  }

  bool is_file() const { return S_ISREG(opened_.st_mode) && lines_->path() != "-"; }

  // Shows all that there is for now. A pipe is read to its end.
  void read(View& view, bool may_grow, const std::function<void(std::string)>& show) {
    // What was written before the file was replaced is read first.
    const bool moves_on = may_grow && is_replaced();
    while (const std::optional<std::string_view> line =
               may_grow && !moves_on ? lines_->next() : lines_->next_or_rest()) {
      const Record record = Record::parse(*line);
      if (record.type == Record::Type::damaged || record.type == Record::Type::unknown) {
        fmt::print(stderr, "outgate: {}:{}: this line is damaged, or from a newer Outgate\n",
                   printable(lines_->path()), lines_->number());
      } else if (std::string text = view.line_of(record); !text.empty()) {
        show(std::move(text));
      }
    }
    if (moves_on) *this = Source(lines_->path());
  }

 private:
  // The writer has left the old file only when the new one has something in it.
  bool is_replaced() const {
    struct stat now {};
    if (stat(lines_->path().c_str(), &now) != 0) return false;
    const bool is_same = now.st_dev == opened_.st_dev && now.st_ino == opened_.st_ino;
    return is_same ? static_cast<uint64_t>(now.st_size) < lines_->bytes_read() : now.st_size > 0;
  }

  std::unique_ptr<Lines> lines_;
  struct stat opened_ {};
};

}  // namespace

void tail(const Tail& order) {
  View view(order);
  std::vector<Source> files, pipes;
  for (const std::string& path : order.files) {
    Source source(path);
    (source.is_file() ? files : pipes).push_back(std::move(source));
  }
  std::deque<std::string> earlier;
  const auto keep = [&](std::string line) {
    earlier.push_back(std::move(line));
    if (earlier.size() > order.earlier_lines) earlier.pop_front();
  };
  for (Source& file : files) file.read(view, order.follows, keep);
  std::ranges::for_each(earlier, print);
  for (Source& pipe : pipes) pipe.read(view, false, print);
  while (order.follows && !files.empty()) {
    std::this_thread::sleep_for(kLookEvery);
    for (Source& file : files) file.read(view, true, print);
  }
}

}  // namespace outgate
