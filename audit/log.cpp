#include "audit/log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "audit/record.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr std::string_view kLineStart = R"({"v":1,"seq":)";
constexpr size_t kInheritedBytes = 64 * kKiB;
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

void sync_log_name(const Fd& file, const std::string& path) {
  if (path == "-" || !is_regular(file))
    fail("--audit-sync needs a log that is a file, and {} is not one", path);
  const Fd folder(
      ::open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || ::fdatasync(folder.get()) != 0)
    fail_errno("cannot sync the folder of the audit log {}", path);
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
  return contains(inherited_lines_, lines.substr(lines.rfind('\n') + 1));
}

// A line that a crash left unfinished stays in the file, and in the chain.
void Log::continue_chain() {
  ::lseek(file_.get(), std::max<off_t>(0, size_ - kTailBytes), SEEK_SET);
  const std::string tail = read_all(file_.get(), kTailBytes, path_);
  torn_ = !tail.ends_with('\n');
  const std::vector<std::string_view> lines = split_words(tail, "\n");
  if (lines.empty()) return;
  const std::string_view whole = std::string_view(tail).substr(0, tail.rfind('\n') + 1);
  inherited_lines_ =
      whole.substr(whole.size() - std::min(whole.size(), kInheritedBytes + lines.back().size()));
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

void Log::add_line(std::string_view members, Chain& chain, bool is_checkpoint) {
  const size_t start = lines_.size();
  lines_.append(kLineStart).append(fmt::format_int(chain.seq + 1).c_str()).append(",").append(members);
  const size_t end_of_members = lines_.size();
  lines_.append(R"(,"prev":")").append(chain.head).append("\"}");
  if (is_checkpoint) {
    const std::string signature = proofs.sign(std::string_view(lines_).substr(start));
    if (signature.empty()) return lines_.resize(start);
    lines_.insert(end_of_members, fmt::format("{}{}\"", kSignatureStart, signature));
  }
  ++chain.seq;
  chain.first_unsigned = is_checkpoint ? 0 : chain.first_unsigned != 0 ? chain.first_unsigned : chain.seq;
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

void Log::sign(Chain& chain) {
  std::string members;
  append_checkpoint(members, {wall_now(), last_session_}, chain.first_unsigned, proofs.key_id);
  add_line(trim(members), chain, true);
}

void Log::add_checkpoint() {
  if (!proofs.key_id.empty() && chain_.first_unsigned != 0) append("");
}

int Log::note_result(int error) {
  if (std::exchange(is_failing_, error != 0) != (error != 0) && on_fault) on_fault(error);
  return error;
}

int Log::append(std::string_view batch, std::string* written, bool* is_late) {
  if (const int error = write(batch, written, is_late); error != 0 || !proofs.syncs) return error;
  const int error = sync();
  if (is_late != nullptr) *is_late = error != 0;  // The file has the records, though the disk may not.
  return error;
}

int Log::write(std::string_view batch, std::string* written, bool* is_late) {
  const int error = write_batch(batch, written, is_late);
  is_unsynced_ = is_unsynced_ || error == 0;
  return error == 0 && proofs.syncs ? 0 : note_result(error);
}

int Log::sync() {
  if (std::exchange(is_unsynced_, false))
    sync_error_ = note_result(::fdatasync(file_.get()) == 0 ? 0 : errno);
  return sync_error_;
}

// An empty batch asks for a checkpoint.
int Log::write_batch(std::string_view batch, std::string* written, bool* is_late) {
  // While a reader is stalled, every batch fails at once.
  if (const int error = unsent_.empty() ? 0 : write_unsent({}); error != 0) return error;
  Chain chain = chain_;
  lines_.assign(torn_ ? "\n" : "");
  std::string_view last;
  for (Halves halves = cut(batch, "\n"); halves.found; halves = cut(halves.after, "\n"))
    add_line(last = halves.before, chain);
  if (!proofs.key_id.empty() && chain.first_unsigned != 0) {
    const Halves session = cut(cut(last, R"("session":")").after, "\"");
    if (session.found) last_session_ = session.before;
    if (last.empty() || session.after.starts_with(R"(,"type":"session","event":"end")")) sign(chain);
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
  if (proofs.syncs) sync();
  file_ = std::move(file);
  size_ = 0;
  torn_ = false;
}

}  // namespace outgate
