#include "audit/log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr std::string_view kLineStart = R"({"v":1,"seq":)";
constexpr off_t kTailBytes = kMiB;  // Room for several of the longest records.

struct stat status_of(const Fd& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) fail_errno("cannot inspect the audit log");
  return status;
}

bool is_regular(const Fd& file) { return S_ISREG(status_of(file).st_mode); }

std::optional<uint64_t> seq_of(std::string_view line) {
  const Halves halves = cut(line.substr(std::min(line.size(), kLineStart.size())), ",");
  if (!line.starts_with(kLineStart) || !halves.found) return std::nullopt;
  return parse_unsigned(halves.before);
}

}  // namespace

Fd open_log_file(const std::string& path) {
  if (path == "-") {
    Fd file = duplicate(STDOUT_FILENO);
    if (isatty(file.get()) == 0) fcntl(file.get(), F_SETFL, fcntl(file.get(), F_GETFL) | O_NONBLOCK);
    return file;
  }
  Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600));
  // A process that holds a pipe's reading end would never learn that the real reader has gone.
  if (file && !is_regular(file))
    file = Fd(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY));
  if (!file) fail_errno("cannot open the audit log {}", path);
  return file;
}

void make_log_private(const Fd& file, const std::string& path) {
  const struct stat status = status_of(file);
  if (path != "-" && S_ISREG(status.st_mode) && (status.st_mode & 077) != 0 &&
      ::fchmod(file.get(), 0600) != 0)
    fail_errno("cannot make the audit log {} private", path);
}

Log::Log(std::string path, Fd file, Duration timeout)
    : path_(std::move(path)),
      timeout_(timeout),
      file_(std::move(file)),
      is_stream_(path_ == "-" || !is_regular(file_)) {
  if (!is_stream_) lock(file_);
  catch_up();
}

Log::Log(const std::string& path) : Log(path, open_log_file(path)) { make_log_private(file_, path_); }

void Log::catch_up() {
  if (is_stream_) return;
  size_ = ::lseek(file_.get(), 0, SEEK_END);
  if (size_ > 0) continue_chain();
}

bool Log::began_after(std::string_view batch) const {
  const std::string_view lines = trim(batch);
  return contains(inherited_line_, lines.substr(lines.rfind('\n') + 1));
}

// A line that a crash left unfinished stays in the file, and in the chain.
void Log::continue_chain() {
  ::lseek(file_.get(), std::max<off_t>(0, size_ - kTailBytes), SEEK_SET);
  const std::string tail = read_all(file_.get(), kTailBytes, path_);
  torn_ = !tail.ends_with('\n');
  const std::vector<std::string_view> lines = split_words(tail, "\n");
  if (lines.empty()) return;
  inherited_line_ = torn_ ? "" : lines.back();
  chain_.head = sha256_hex(lines.back());
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (const std::optional<uint64_t> seq = seq_of(*line)) {
      chain_.seq = *seq;
      return;
    }
    if (!kLineStart.starts_with(line->substr(0, kLineStart.size()))) break;
  }
  fail("{} exists and does not end in an audit record of format 1; give --audit another file", path_);
}

void Log::add_line(std::string_view members, Chain& chain) {
  const size_t start = lines_.size();
  lines_.append(kLineStart).append(fmt::format_int(++chain.seq).c_str()).append(",").append(members);
  lines_.append(R"(,"prev":")").append(chain.head).append("\"}");
  hash_.add(std::string_view(lines_).substr(start));
  hash_.finish(chain.head);
  lines_ += '\n';
}

int Log::write_unsent(Duration timeout) {
  const Instant deadline = steady_now() + timeout;
  while (!unsent_.empty()) {
    const ssize_t put = ::write(file_.get(), unsent_.data(), unsent_.size());
    if (put < 0 && errno != EAGAIN) return errno;
    pollfd wait{.fd = file_.get(), .events = POLLOUT};
    const auto left_ms = static_cast<int>((deadline - steady_now()) / std::chrono::milliseconds(1));
    if (put < 0 && (left_ms <= 0 || ::poll(&wait, 1, left_ms) != 1)) return ETIMEDOUT;
    unsent_.erase(0, static_cast<size_t>(std::max<ssize_t>(put, 0)));
  }
  return 0;
}

int Log::append(std::string_view batch, std::string* written, bool* is_late) {
  const int error = write_batch(batch, written, is_late);
  if (std::exchange(is_failing_, error != 0) != (error != 0) && on_fault) on_fault(error);
  return error;
}

int Log::write_batch(std::string_view batch, std::string* written, bool* is_late) {
  // While a reader is stalled, every batch fails at once.
  if (const int error = unsent_.empty() ? 0 : write_unsent({}); error != 0) return error;
  Chain chain = chain_;
  lines_.assign(torn_ ? "\n" : "");
  for (Halves halves = cut(batch, "\n"); halves.found; halves = cut(halves.after, "\n")) {
    add_line(halves.before, chain);
  }
  if (written != nullptr) *written = lines_.substr(torn_ ? 1 : 0);
  if (is_stream_) {
    // What a pipe has taken cannot be taken back, so the rest of this batch goes first when there is room.
    chain_ = std::move(chain);
    unsent_.swap(lines_);
    const int error = write_unsent(timeout_);
    if (is_late != nullptr) *is_late = error != 0;
    return error;
  }
  if (!write_all(file_.get(), lines_)) {
    const int error = errno;
    // Take back the part that fitted, so that the chain stays whole when there is room again.
    const bool grew = ::lseek(file_.get(), 0, SEEK_END) > size_;
    if (grew && ::ftruncate(file_.get(), size_) != 0) torn_ = true;
    return error;
  }
  size_ += static_cast<off_t>(lines_.size());
  chain_ = std::move(chain);
  torn_ = false;
  return 0;
}

void Log::lock(const Fd& file) const {
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_errno("cannot lock the audit log {}", path_);
    fail("the audit log {} is in use by another process; give each running session its own --audit file",
         path_);
  }
}

void Log::continue_in(Fd file) {
  if (is_stream_) return;
  const struct stat next = status_of(file), current = status_of(file_);
  if (next.st_dev == current.st_dev && next.st_ino == current.st_ino) return;
  if (next.st_size != 0 || !S_ISREG(next.st_mode)) fail("the new audit log {} is not an empty file", path_);
  lock(file);
  file_ = std::move(file);
  size_ = 0;
  torn_ = false;
}

}  // namespace outgate
