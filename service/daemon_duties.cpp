// What the daemon provides for its sessions: their logs, and their share of memory.
#include <unistd.h>

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"
#include "service/daemon.hpp"

namespace outgate {
namespace {

constexpr uint64_t kMaxReserved = uint64_t{1} << 48;  // So that no sum overflows.

}  // namespace

Daemon::Entry::Entry(Daemon& owner, SavedSession saved, const Worker::HandOver& hand_over)
    : SavedSession(std::move(saved)), daemon(owner), worker(hand_over, owner.settings_.meter) {
  daemon.reserved_ += memory;
  worker.clerk().duties["log"] = [this](const Envelope& /*question*/) { return daemon.give_log(*this); };
  worker.clerk().duties["memory"] = [this](const Envelope& question) {
    return daemon.give_memory(*this, question);
  };
}

// Either starts the writer, so that the first session need not wait for it.
Task<> Daemon::open_log() {
  Task<> opening = settings_.log.empty() ? logs_.close("", "") : logs_.open("", settings_.log);
  co_await opening;
}

Task<> Daemon::reopen_logs() {
  std::set<std::string> paths{settings_.log};
  for (const auto& [name, entry] : sessions_) paths.insert(entry->log);
  paths.erase("");
  for (const std::string& path : paths) co_await logs_.reopen(path);
}

Task<Envelope> Daemon::give_log(Entry& entry) {
  if (entry.log.empty()) fail("the session has not started");
  std::pair<Fd, Fd> line = Channel::open();
  const std::string part = fmt::format("the audit log of `{}`", entry.name);
  try {
    co_await logs_.open(entry.name, entry.log, std::move(line.first));
  } catch (const Error& error) {
    health_.report(part, fmt::format("is out of reach: {}", error.what()));
    throw;
  }
  health_.report(part, "");
  co_return envelope_with("done", "", std::move(line.second));
}

// A worker that has died has written no last record.
Task<> Daemon::close_log(Entry& entry) {
  health_.forget(fmt::format("the audit log of `{}`", entry.name));
  std::string record;
  if (const std::string_view cause = entry.worker.cause(); !cause.empty() && !entry.last_state.empty()) {
    const std::string policy = Json::parse(entry.last_state)["policy_sha256"].text();
    append_record(record, {wall_now(), entry.name, policy, entry.labels},
                  SessionEvent{.event = "end", .cause = cause});
    write_all(STDERR_FILENO, fmt::format("outgate: the session `{}` has ended: {}\n", entry.name, cause));
  }
  try {
    if (!record.empty()) co_await logs_.open(entry.name, entry.log);
    co_await logs_.close(entry.name, record);
  } catch (const Error&) {
    if (!record.empty() && settings_.meter != nullptr) settings_.meter->count_lost(1);
  }
}

Task<Envelope> Daemon::give_memory(Entry& entry, const Envelope& question) const {
  const uint64_t size = std::min(parse_unsigned(question.body).value_or(0), kMaxReserved);
  const uint64_t others = reserved_ - entry.memory;
  Envelope reply{"done"};
  if (size <= entry.memory || others + size <= settings_.max_memory) {
    entry.reserve(size);
  } else {
    reply = {"refused",
             fmt::format("its `limits.memory` is {}, and other sessions have {} of the daemon's --max-memory "
                         "of {}; lower it, or end one of them",
                         size_text(size), size_text(others), size_text(settings_.max_memory))};
  }
  return just(std::move(reply));
}

}  // namespace outgate
