#include "cli/notices.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <climits>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMostNotices = 100;
constexpr Duration kRetryEvery = std::chrono::milliseconds(250);

// A full-screen program would be garbled by a stray line, and a full pipe would stop the proxy.
bool can_print() {
  termios terminal{};
  if (tcgetattr(STDERR_FILENO, &terminal) == 0 && (terminal.c_lflag & ICANON) == 0) return false;
  pollfd wait{.fd = STDERR_FILENO, .events = POLLOUT};
  return poll(&wait, 1, 0) == 1;
}

std::string size_text(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  if (size < 1000) return count_of(bytes, "byte");
  const char* unit = "kMGTPE";
  for (bytes /= 1000; bytes >= 1000; bytes /= 1000) {
    size /= 1000;
    ++unit;
  }
  return fmt::format("{:.1f} {}B", size / 1000, *unit);
}

}  // namespace

Notices::Notices(Session& session) : session_(session), printer_(print_when_possible()) {
  session_.denials().on_denial = [this](const Denial& denial) { add(denial); };
  session_.on_note = [this](const std::string& line) { hold("outgate: " + line + '\n', ""); };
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
  overflowed_ = seen_.size() > kMostNotices;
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

void Notices::print_summary() {
  const Session::Totals& totals = session_.totals();
  const Journal& journal = session_.journal();
  held_ += fmt::format("outgate: {} allowed, {} refused; sent {}, received {}\n", totals.allowed,
                       session_.denials().count(), size_text(totals.sent), size_text(totals.received));
  if (journal.lost() > 0) {
    held_ += fmt::format("outgate: {} could not be written: {}\n", count_of(journal.lost(), "record"),
                         describe_errno(journal.error()));
  }
  held_ += fmt::format("outgate: audit log {}, last hash {}\n", journal.log().path(), journal.log().head());
  write_all(STDERR_FILENO, std::exchange(held_, {}));
}

}  // namespace outgate
