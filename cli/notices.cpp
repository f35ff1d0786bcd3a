#include "cli/notices.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <climits>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"
#include "service/logs.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxNotices = 100;
constexpr size_t kMaxNoticeSize = 4000;
constexpr Duration kRetryEvery = std::chrono::milliseconds(250);

// A notice has escapes already, and those stay as they are.
std::string without_controls(std::string_view line) {
  const bool is_plain = std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; });
  return is_plain ? std::string(line) : printable(line, kMaxNoticeSize);
}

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

void Notices::add(std::string_view notice) {
  const Halves halves = cut(notice.substr(0, kMaxNoticeSize), "\n");
  if (overflowed_ || !seen_.emplace(halves.before).second) return;
  overflowed_ = seen_.size() > kMaxNotices;
  held_ += fmt::format("outgate: {}\n", overflowed_ ? "further refusals are in the audit log only"
                                                    : without_controls(halves.before));
  for (const std::string_view advice : split_words(overflowed_ ? "" : halves.after, "\n"))
    held_ += fmt::format("         {}\n", without_controls(advice));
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
  if (summary.has_totals)
    held_ += fmt::format("outgate: {} allowed, {} refused; sent {}, received {}\n", summary.totals.allowed,
                         summary.refused, size_text(summary.totals.sent), size_text(summary.totals.received));
  if (std::error_code error; std::filesystem::is_regular_file(summary.log, error)) {
    const bool is_own = summary.log == state_folder() / (summary.session + ".jsonl");
    held_ += fmt::format("outgate: see what it did with: outgate audit report --session {}{}\n",
                         summary.session, is_own ? "" : ' ' + shell_word(summary.log));
  }
  held_ += fmt::format("outgate: audit log {}, last hash {}\n", summary.log, summary.head);
  write_all(STDERR_FILENO, std::exchange(held_, {}));
}

}  // namespace outgate
