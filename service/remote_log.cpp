#include "service/remote_log.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxBacklogSize = 8 * kMiB;
constexpr Duration kAnswerTime = std::chrono::minutes(1);
// The id of a batch that a writer may have written just before it died.
constexpr uint64_t kRepeated = 1;

}  // namespace

// The answer's id is errno.
std::optional<Envelope> RemoteLog::send(const std::string& verb, std::string_view batch, bool is_repeated) {
  for (int tries = 0; tries < 2; ++tries) {
    if (!line_) {
      std::optional<Envelope> given = link_.ask({"log"});
      if (!given || given->fds.empty()) break;
      line_.emplace(std::move(given->fds.front()));
    }
    const uint64_t id = is_repeated || tries > 0 ? kRepeated : 0;
    if (std::optional<Envelope> answer = line_->ask({verb, std::string(batch), {}, id}, kAnswerTime))
      return answer;
    line_->shut();
    line_.reset();
  }
  return std::nullopt;
}

int RemoteLog::append(std::string_view batch, std::string* written, bool* is_late) {
  int error = send_backlog();
  if (error == 0) {
    std::optional<Envelope> answer = send(written != nullptr ? "append-and-show" : "append", batch, false);
    if (answer && written != nullptr) *written = std::move(answer->body);
    *is_late = answer && answer->verb == "late";
    if (answer) return static_cast<int>(answer->id);
    error = ENOTCONN;
  }
  *is_late = backlog_size_ + batch.size() <= kMaxBacklogSize;
  if (*is_late) backlog_size_ += backlog_.emplace_back(batch).size();
  return error;
}

int RemoteLog::send_backlog() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    const std::optional<Envelope> answer = send("append", backlog_.front(), true);
    if (!answer) return ENOTCONN;
    if (answer->id != 0 && answer->verb != "late") return static_cast<int>(answer->id);
    backlog_size_ -= backlog_.front().size();
  }
  return 0;
}

Task<> RemoteLog::send_on_return() {
  for (;;) {
    co_await link_.changed().wait();
    if (!link_.is_away()) send_backlog();
  }
}

// A writer answers each batch in the turn in which it writes it, so only a log's last few can have gone
// unanswered.
Task<> write_for_worker(Fd line, std::shared_ptr<Log> log) {
  Channel channel(std::move(line));
  for (;;) {
    const std::optional<Envelope> batch = co_await channel.next();
    if (!batch) break;
    Envelope reply;
    bool is_late = false;
    if (batch->verb != "ping" && (batch->id != kRepeated || !log->began_after(batch->body))) {
      reply.id = static_cast<uint64_t>(
          log->write(batch->body, batch->verb == "append" ? nullptr : &reply.body, &is_late));
    }
    if (batch->verb != "ping" && reply.id == 0 && log->proofs.syncs) {
      co_await Loop::current().end_of_turn().wait();  // Other sessions' batches share this wait for the disk.
      reply.id = static_cast<uint64_t>(log->sync());
      is_late = reply.id != 0;
    }
    reply.verb = is_late ? "late" : "done";
    if (!channel.send(std::move(reply))) break;
  }
}

}  // namespace outgate
