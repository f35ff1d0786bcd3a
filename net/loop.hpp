// One thread's event loop: a Boost.Asio io_context, with tasks on top. Asio's headers are slow to compile, so
// only loop.cpp has them.
//
// A turn runs the tasks that were woken, and then those that waited for the end of the turn. That last step
// is where the turn's audit records are written, in one batch.
#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "base/clock.hpp"
#include "net/event.hpp"
#include "net/task.hpp"

namespace outgate {

// Asio's wait for a descriptor, which this makes non-blocking. It must be destroyed before the descriptor is
// closed.
class Readiness : NonMovable {
 public:
  enum class For { reading, writing };
  // `callback` is called once for each call of expect(), or once for several. Throws an Error.
  Readiness(int fd, std::function<void(For)> callback);
  ~Readiness();

  void expect(For what);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back when a descriptor has epoll events. It must be destroyed before the descriptor is closed.
//
// This is for the sockets that are relayed. Each of Asio's waits costs a system call, and none tells that a
// peer has stopped sending, so they share one edge-triggered epoll descriptor, and Asio waits for that.
class Watch : NonMovable {
 public:
  using Callback = std::function<void(uint32_t events)>;
  Watch(int fd, uint32_t events, Callback callback);
  ~Watch();

 private:
  friend class Loop;
  int fd_;
  uint32_t serial_;
  Callback callback_;
};

// Notifies an event when a time has come. Putting the time off is only a store, so it can follow every read.
class Deadline
    : NonMovable,
      public boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit Deadline(Event& event) : event_(event) {}
  Deadline(Event& event, Duration from_now) : event_(event) { set(from_now); }

  void set(Duration from_now);
  void cancel();
  bool expired() const { return expired_; }

  bool operator<(const Deadline& other) const { return queued_for_ < other.queued_for_; }

 private:
  friend class Loop;
  Event& event_;
  Instant due_;
  Instant queued_for_;
  bool expired_ = false;
};

// A process has one at a time.
class Loop : NonMovable {
 public:
  Loop();
  ~Loop();
  static Loop& current() { return *current_; }

  // Runs until the task ends, and throws what it throws.
  void run(Task<> main);

  // The time at which this turn began.
  Instant now() const { return now_; }
  Event& end_of_turn() { return end_of_turn_; }

 private:
  friend class Deadline;
  friend class Event;
  friend class OthersFirst;
  friend class Readiness;
  friend class Watch;
  friend Task<> in_background(std::function<void()> work);
  friend Task<> in_background_alone(std::function<void()> work);
  struct Engine;

  void await_sockets();
  void await_deadline(Instant due);
  void take_turn();
  void expire_deadlines();

  static inline Loop* current_ = nullptr;
  Event ready_;
  Event end_of_turn_;
  std::unique_ptr<Engine> engine_;
  Instant now_ = steady_now();
};

// A task that awaits this goes on in the same turn, after the others that are ready.
//
// A system call on a socket runs through much of the kernel, and leaves the processor's caches cold. With
// this before and after such calls, a turn's tasks make them in a row, and do their own work in a row. That
// saves a sixth of the cost of a small request.
class OthersFirst : public Event::Waiter {
 public:
  OthersFirst() : Waiter(Loop::current().ready_) {}
  static bool await_ready() { return !Loop::current().ready_.has_waiters(); }
};

Task<> sleep_for(Duration duration);

// Does blocking work in the loop's pool of threads, and ends when that has. Cancelling the task does not stop
// work that has begun, so `work` must own everything that it touches, and must not throw.
Task<> in_background(std::function<void()> work);
// The same for work that takes much memory. No two such run at once, even if the first has been cancelled.
Task<> in_background_alone(std::function<void()> work);

}  // namespace outgate
