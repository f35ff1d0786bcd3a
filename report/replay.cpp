#include "report/replay.hpp"

#include <fmt/format.h>
#include <map>

#include "base/text.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

class Group {
 public:
  explicit Group(std::string_view title) : title_(title) {}

  void add(const Crossing& crossing, std::string_view why) {
    const std::string line =
        fmt::format("{}{}: {}", brief(crossing), crossing.identity ? " as " + account_of(crossing) : "", why);
    lines_[lines_.size() < kMaxLines || lines_.contains(line) ? line : "~ others"] += crossing.count;
    count_ += crossing.count;
  }

  uint64_t count() const { return count_; }

  std::string text() const {
    if (lines_.empty()) return "";
    std::string out = fmt::format("{}\n", title_);
    for (const auto& [line, count] : lines_)
      out += fmt::format("  {}{}\n", line, count > 1 ? fmt::format(" ({} times)", grouped(count)) : "");
    return out + '\n';
  }

 private:
  static constexpr size_t kMaxLines = 1000;

  std::string_view title_;
  std::map<std::string, uint64_t> lines_;
  uint64_t count_ = 0;
};

}  // namespace

Replayed replay(const Policy& policy, Scan order) {
  Group refused("Would now be refused"), allowed("Would now be allowed"),
      unknown("Cannot be told from the record");
  uint64_t same = 0;
  order.on_attempt = [&](const Attempt& attempt) {
    const Crossing& crossing = attempt.crossing;
    const std::optional<Rejudged> now = rejudge(policy, attempt);
    if (!now || crossing.routine) return;
    if (!now->depends_on.empty()) {
      unknown.add(crossing, fmt::format("depends on {}", now->depends_on));
    } else if (now->refusal && !now->refusal.is_routine && !crossing.refusal) {
      refused.add(crossing, name_of(now->refusal.reason));
    } else if (!now->refusal && crossing.refusal) {
      allowed.add(crossing, fmt::format("was {}", name_of(crossing.refusal.reason)));
    } else {
      same += crossing.count;
    }
  };
  Scanned logs = scan(order);
  const uint64_t changes = refused.count() + allowed.count();
  return {fmt::format("{}{}{}{} would change, {} would not, and {} cannot be told\n", refused.text(),
                      allowed.text(), unknown.text(), count_of(changes, "verdict"), grouped(same),
                      grouped(unknown.count())),
          changes, std::move(logs)};
}

}  // namespace outgate
