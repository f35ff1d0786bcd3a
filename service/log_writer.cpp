#include "service/log_writer.hpp"

#include <unistd.h>

#include "audit/log.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr const char* kDoorName = "_logs";  // No session can have it.
constexpr std::string_view kHasDied =
    "outgate: the helper that writes logs has died, and is being replaced\n";
constexpr Duration kAnswerTime = std::chrono::seconds(30);

std::string part_for(std::string_view path) { return fmt::format("the audit log {}", path); }

}  // namespace

LogWriter::~LogWriter() {
  if (process_) process_->let_go();
  if (door_) door_->keep_file();
}

std::shared_ptr<Worker> LogWriter::process() {
  if (process_ && !process_->is_gone()) return process_;
  Fd door = state_ != nullptr && !process_ ? connect_unix(state_->door(kDoorName)) : Fd();
  const bool is_new = !door;
  const Worker::HandOver hand_over = [&](std::vector<Fd> channels) {
    if (!is_new) {
      Channel(std::move(door)).send({"resume", "", std::move(channels)});
    } else if (!spawner_.start("logs", channels)) {
      fail_errno("cannot reach the helper that starts sessions");
    }
  };
  process_ = std::make_shared<Worker>(hand_over, nullptr);
  // The new one reports them again at its first write, if they still fail.
  for (const std::string& path : std::exchange(failing_, {})) health_.forget(part_for(path));
  process_->clerk().listeners["closed"] = [this](const Envelope& news) {
    failing_.erase(news.body);
    health_.forget(part_for(news.body));
  };
  process_->clerk().listeners["fault"] = [this](const Envelope& news) {
    const Halves halves = cut(news.body, " ");
    const auto error = static_cast<int>(parse_unsigned(halves.before).value_or(EIO));
    error == 0 ? void(failing_.erase(std::string(halves.after))) : void(failing_.emplace(halves.after));
    health_.report(part_for(halves.after), error == 0 ? "" : "cannot be written: " + describe_errno(error));
  };
  if (watcher_ && !watcher_->done())
    write_all(STDERR_FILENO, kHasDied);  // It has not had its turn to say so.
  watcher_.emplace(watch(process_, is_new));
  return process_;
}

Task<> LogWriter::watch(std::shared_ptr<Worker> process, bool is_new) {
  // It is sent before this first waits, and so before any log is opened.
  if (!is_new || syncs_ || !key_.empty()) {
    Envelope proofs{"proofs", fmt::format("{} {}", syncs_ ? "sync" : "", key_.expose())};
    const std::optional<LocalReply> reply = co_await process->ask(std::move(proofs));
    if (reply && reply->status != 200 && (syncs_ || !key_.empty()))
      health_.report("the helper that writes logs", "cannot sign or sync: " + reply->body);
  }
  if (is_new && state_ != nullptr) {
    door_.reset();
    unlink(state_->door(kDoorName).c_str());
    Envelope command = envelope_with("outlive", "", door_.emplace(state_->door(kDoorName)).take());
    co_await process->ask(std::move(command));
  }
  co_await process->until_gone();
  write_all(STDERR_FILENO, kHasDied);
}

Task<std::string> LogWriter::ask(Envelope command) {
  std::optional<LocalReply> reply;
  for (int tries = 0; tries < 2 && !reply; ++tries) {
    Envelope copy{command.verb, command.body};
    for (const Fd& fd : command.fds) copy.fds.push_back(duplicate(fd.get()));
    const std::shared_ptr<Worker> asked = process();
    reply = co_await asked->ask(std::move(copy), kAnswerTime);
    if (!reply) asked->kill("it does not answer");
  }
  if (!reply) fail("the helper that writes logs does not answer");
  if (reply->status != 200) fail("{}", reply->body);
  co_return std::move(reply->body);
}

Task<> LogWriter::open(std::string user, std::string path, Fd line) {
  const Fd file = open_log_file(path);
  if (syncs_) sync_log_name(file, path);
  Envelope command = envelope_with("open", user + ' ' + path, duplicate(file.get()));
  if (line) command.fds.push_back(std::move(line));
  co_await ask(std::move(command));
  make_log_private(file, path);
}

Task<> LogWriter::close(std::string user, std::string last_record) {
  Envelope command{"close", user + ' ' + last_record};
  co_await ask(std::move(command));
}

Task<> LogWriter::reopen(std::string path) {
  try {
    const Fd file = open_log_file(path);
    if (syncs_) sync_log_name(file, path);
    Envelope command = envelope_with("rotate", ' ' + path, duplicate(file.get()));
    co_await ask(std::move(command));
    make_log_private(file, path);
  } catch (const Error& error) {
    write_all(STDERR_FILENO, fmt::format("outgate: {}; the old file stays in use\n", error.what()));
  }
}

// A session that was not taken up may still be writing.
Task<> LogWriter::finish() {
  if (!process_ || process_->is_gone()) co_return;
  Envelope command{"close", " "};
  const std::optional<LocalReply> users_left = co_await process_->ask(std::move(command), kAnswerTime);
  if (state_ != nullptr && users_left && users_left->body == "0") state_->remove(kDoorName);
}

}  // namespace outgate
