#include "net/job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/file.hpp"

namespace outgate {
namespace {

void report(const std::exception& error) {
  write_all(STDERR_FILENO, fmt::format("outgate: a connection was dropped: {}\n", error.what()));
}

}  // namespace

Job::Job(Task<> task, Event* when_done) : root_(run(std::move(task), when_done)) { root_.await_ready(); }

Task<> Job::run(Task<> task, Event* when_done) {
  try {
    co_await task;
  } catch (const std::exception& error) {
    report(error);
  }
  task = {};  // Frees what the task was given.
  done_ = true;
  if (when_done != nullptr) when_done->notify();
}

void JobSet::spawn(Task<> task) {
  const auto self = running_.emplace(running_.end());
  *self = run(std::move(task), self);
  self->await_ready();
}

Task<> JobSet::run(Task<> task, Jobs::iterator self) {
  try {
    co_await task;
  } catch (const std::exception& error) {
    report(error);
  }
  task = {};
  // A job cannot free the frame that it is running in, so the reaper does that.
  ended_.splice(ended_.end(), running_, self);
  shrunk_.notify();
}

Task<> JobSet::reap() {
  for (;;) {
    co_await shrunk_.wait();
    ended_.clear();
  }
}

}  // namespace outgate
