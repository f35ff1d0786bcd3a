// Tasks that run beside their caller.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>

#include "net/loop.hpp"
#include "net/task.hpp"

namespace outgate {

// Starts a task at once, and cancels it when destroyed. It must not be destroyed by the task itself.
// An exception ends this job alone, and is reported on stderr.
class Job : NonMovable {
 public:
  // `when_done`, if given, is notified when the task ends.
  explicit Job(Task<> task, Event* when_done = nullptr);
  bool done() const { return done_; }

 private:
  Task<> run(Task<> task, Event* when_done);
  bool done_ = false;
  Task<> root_;
};

// Jobs that are forgotten as they end. Those still running are cancelled with the set.
class JobSet : NonMovable {
 public:
  JobSet() : reaper_(reap()) {}

  void spawn(Task<> task);
  size_t size() const { return running_.size(); }
  // It must not be called by one of the jobs.
  void cancel_all() { running_.clear(); }
  // Notified when a job ends.
  Event& shrunk() { return shrunk_; }

 private:
  using Jobs = std::list<Task<>>;
  Task<> run(Task<> task, Jobs::iterator self);
  Task<> reap();

  Event shrunk_;
  Jobs running_;
  Jobs ended_;
  Job reaper_;
};

template <typename T>
Task<> store_result(Task<T> task, std::optional<T>& result) {
  T value = co_await task;
  result.emplace(std::move(value));
}

template <typename T>
Task<> store_result(Task<T> task, std::optional<T>& result, std::exception_ptr& exception) {
  try {
    T value = co_await task;
    result.emplace(std::move(value));
  } catch (...) {
    exception = std::current_exception();
  }
}

// The task's result, or nothing if it had to be cancelled at the limit. What the task throws is thrown again.
template <typename T>
Task<std::optional<T>> with_timeout(Duration limit, Task<T> task) {
  std::optional<T> result;
  std::exception_ptr exception;
  Event wake;
  const Deadline deadline(wake, limit);
  const Job job(store_result(std::move(task), result, exception), &wake);
  while (!job.done() && !deadline.expired()) co_await wake.wait();
  if (exception) std::rethrow_exception(exception);
  co_return std::move(result);
}

}  // namespace outgate
