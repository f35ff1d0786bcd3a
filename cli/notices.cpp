#include "cli/notices.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <climits>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxNotices = 100;
constexpr Duration kRetryEvery = std::chrono::milliseconds(250);

// A full-screen program would be garbled by a stray line, and a full pipe would stop the proxy.
bool can_print() {
  termios terminal{};
  if (tcgetattr(STDERR_FILENO, &terminal) == 0 && (terminal.c_lflag & ICANON) == 0) return false;
  pollfd wait{.fd = STDERR_FILENO, .events = POLLOUT};
  return poll(&wait, 1, 0) == 1;
}

}  // namespace

void Notices::print_now(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::print(stderr, "outgate: {}\n", line);
}

void Notices::add(const Denial& denial) {
  const Refusal& refusal = denial.refusal;
  const std::string line =
      fmt::format("outgate: {} {}: {} ({})\n", is_failure(refusal.reason) ? "could not complete" : "refused",
                  denial.subject, printable(refusal.detail, 400), describe(refusal.reason).code);
  std::string advice;
  if (!denial.rule.empty()) advice += fmt::format("         to allow it: --allow '{}'\n", denial.rule);
  if (!refusal.remedy.empty()) advice += fmt::format("         {}\n", refusal.remedy);
  hold(line, advice);
}

void Notices::hold(const std::string& line, const std::string& advice) {
  if (overflowed_ || !seen_.insert(line).second) return;
  overflowed_ = seen_.size() > kMaxNotices;
  held_ += overflowed_ ? "outgate: further refusals are in the audit log only\n" : line + advice;
  added_.notify();
}

Task<> Notices::print_when_possible() {
  for (;;) {
    if (held_.empty()) {
      co_await added_.wait();
    } else if (!can_print()) {
      co_await sleep_for(kRetryEvery);
    } else {
      // Whole lines, and no more than a pipe with any room takes without waiting.
      const size_t size = std::min<size_t>(held_.rfind('\n', PIPE_BUF - 1), PIPE_BUF - 1) + 1;
      write_all(STDERR_FILENO, std::string_view(held_).substr(0, size));
      held_.erase(0, size);
    }
  }
}

void Notices::print_summary(const Summary& summary) {
  held_ += fmt::format("outgate: {} allowed, {} refused; sent {}, received {}\n", summary.totals.allowed,
                       summary.refused, size_text(summary.totals.sent), size_text(summary.totals.received));
  held_ += fmt::format("outgate: audit log {}, last hash {}\n", summary.log, summary.head);
  write_all(STDERR_FILENO, std::exchange(held_, {}));
}

SessionNotices::SessionNotices(Session& session, bool quiet, const std::vector<std::string>& first_lines)
    : session_(session) {
  if (quiet) return;
  Notices::print_now(first_lines);
  session_.denials().on_denial = std::bind_front(&Notices::add, &notices_.emplace());
  session_.on_note = std::bind_front(&Notices::add_line, &*notices_);
}

SessionNotices::~SessionNotices() {
  session_.denials().on_denial = nullptr;
  session_.on_note = nullptr;
}

void SessionNotices::print_summary() {
  if (!notices_) return;
  const Journal& journal = session_.journal();
  if (journal.lost() > 0)
    Notices::print_now({fmt::format("{} could not be written: {}", count_of(journal.lost(), "record"),
                                    describe_errno(journal.error()))});
  notices_->print_summary(
      {session_.totals(), session_.denials().count(), journal.log().path(), journal.log().head()});
}

namespace {

Task<> replace_in(Session& session, std::string name, SecretValue value) {
  session.set_secret(name, value, Session::ChangedBy::source);
  co_return;
}

}  // namespace

Refresher::OnReading replacing_in(Session& session) { return std::bind_front(replace_in, std::ref(session)); }

}  // namespace outgate
