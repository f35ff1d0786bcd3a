#include "service/worker.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// So many fit a channel, even if the worker has stopped reading.
constexpr size_t kMaxUnanswered = 8;
constexpr std::string_view kDied = "its process died";

}  // namespace

Worker::Worker(const HandOver& hand_over, Meter* meter) : jobs_(std::in_place) {
  auto [commands, their_commands] = Channel::open();
  auto [clerk, their_clerk] = Channel::open();
  std::vector<Fd> theirs;
  theirs.push_back(std::move(their_commands));
  theirs.push_back(std::move(their_clerk));
  hand_over(std::move(theirs));
  commands_.emplace(std::move(commands));
  clerk_.emplace(std::move(clerk), meter);
  jobs_->spawn(read_answers());
  jobs_->spawn(serve_clerk());
}

Worker::~Worker() { kill(kDied); }

void Worker::kill(std::string_view cause) {
  if (std::exchange(is_gone_, true)) return;
  cause_ = cause;
  if (process_) syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  changed_.notify();
}

void Worker::release() {
  jobs_.reset();
  clerk_.reset();
  commands_.reset();
  process_.close();
}

Task<bool> Worker::until_gone() {
  while (!is_gone_) co_await changed_.wait();
  co_return true;
}

Task<> Worker::serve_clerk() {
  const bool has_ended = co_await clerk_->serve();
  if (!has_ended) co_return kill(kDied);
  // Its last answers were sent before that.
  for (size_t count = 0; count <= kMaxUnanswered; ++count) {
    if (const std::optional<Envelope> answer = commands_->receive({})) note_answer(*answer);
  }
  is_gone_ = true;
  changed_.notify();
}

bool Worker::note_answer(const Envelope& answer) {
  const uint64_t status = parse_unsigned(answer.verb).value_or(0);
  if (unanswered_ == 0 || status < 200 || status > 599) return false;
  --unanswered_;
  if (const auto found = awaited_.find(answer.id); found != awaited_.end())
    *found->second = LocalReply{static_cast<int>(status), answer.body};
  changed_.notify();
  return true;
}

// When the channel closes, the clerk learns how the session ended.
Task<> Worker::read_answers() {
  std::optional<Envelope> answer = co_await commands_->next();
  if (answer && !answer->fds.empty()) process_ = std::move(answer->fds.front());
  while (answer) {
    answer = co_await commands_->next();
    if (answer && !note_answer(*answer)) co_return kill("its process sent nonsense");
  }
}

Task<std::optional<LocalReply>> Worker::ask(Envelope command, Duration timeout) {
  std::optional<LocalReply> reply;
  const Deadline deadline(changed_, timeout);
  while (unanswered_ == kMaxUnanswered && !is_gone_ && !deadline.expired()) co_await changed_.wait();
  const uint64_t id = command.id = ++last_id_;
  if (is_gone_ || deadline.expired() || !commands_->send(std::move(command))) co_return reply;
  ++unanswered_;
  awaited_.emplace(id, &reply);
  const std::shared_ptr<void> forget(nullptr, [this, id](void*) { awaited_.erase(id); });
  while (!reply && !is_gone_ && !deadline.expired()) co_await changed_.wait();
  co_return reply;
}

}  // namespace outgate
