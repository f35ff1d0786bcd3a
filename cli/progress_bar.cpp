#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>

#include "base/file.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {

ProgressBar::~ProgressBar() {
  if (is_shown_) write_all(STDERR_FILENO, "\r\033[K");
}

void ProgressBar::show(uint64_t done, uint64_t total) {
  constexpr uint64_t kWidth = 30;
  if (steady_now() < next_ || isatty(STDERR_FILENO) == 0) return;
  next_ = steady_now() + std::chrono::milliseconds(100);
  is_shown_ = true;
  const uint64_t percent = total == 0 ? 0 : std::min(done, total) * 100 / total;
  const std::string bar =
      total == 0 ? ""
                 : fmt::format("[{:{}}] {:3}%  ", std::string(percent * kWidth / 100, '#'), kWidth, percent);
  write_all(STDERR_FILENO, fmt::format("\r{}{} read\033[K", bar, size_text(done)));
}

}  // namespace outgate
