// One thread's event loop: a Boost.Asio io_context, with tasks on top. Asio's headers are slow to compile, so
// only loop.cpp has them.
//
// Tasks run in lanes, one for each session. A lane's turn runs the tasks that were woken, and then those that
// waited for the end of the turn. That last step is where the turn's audit records are written, in one batch.
// Where a loop has several lanes, a turn is cut into short slices, and a lane that has just woken goes before
// those that are busy. So a flood in one session delays another by a slice, not by a turn.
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

class Lane : NonMovable {
 public:
  // A lane for one session. Lanes are reused and never freed, so a task may outlive the lease.
  class Lease : NonMovable {
   public:
    Lease();
    ~Lease();
    Lane& operator*() const { return *lane_; }

   private:
    Lane* lane_;
  };

  // Tasks that start while it exists stay in that lane.
  class Scope : NonMovable {
   public:
    explicit Scope(Lane& lane) : outer_(std::exchange(current_lane, &lane)) {}
    ~Scope();

   private:
    Lane* outer_;
  };

 private:
  friend class Event;
  friend class Loop;
  friend class OthersFirst;
  enum class Phase { idle, tasks, ending };

  Event woken_;  // For the next turn.
  Event running_;
  Event end_of_turn_;
  Phase phase_ = Phase::idle;
  bool is_queued_ = false;
};

// A task that awaits this goes on in the same turn, after the others that are ready.
//
// A system call on a socket runs through much of the kernel, and leaves the processor's caches cold. With
// this before and after such calls, a turn's tasks make them in a row, and do their own work in a row. That
// saves a sixth of the cost of a small request.
class OthersFirst : public Event::Waiter {
 public:
  OthersFirst() : Waiter(current_lane->running_) {}
  static bool await_ready() { return !current_lane->running_.has_waiters(); }
};

class Loop : NonMovable {
 public:
  // It is its thread's current loop from the start, unless it is made for another thread to run.
  enum class Thread { own, other };
  explicit Loop(Thread thread = Thread::own);
  ~Loop();
  static Loop& current();

  // Runs until the task ends, and throws what it throws.
  void run(Task<> main);

  // The one way in which threads talk: work that is posted from any thread runs on this loop, in order.
  void post(std::function<void()> work);

  // The time at which this turn began.
  Instant now() const { return now_; }
  Event& end_of_turn() { return current_lane->end_of_turn_; }

 private:
  friend class Deadline;
  friend class Event;
  friend class Lane;
  friend class Readiness;
  friend class Watch;
  friend Task<> in_background(std::function<void()> work);
  struct Engine;

  void become_current();
  void await_sockets();
  void await_deadline(Instant due);
  void take_turn();
  void serve(Lane& lane);
  void wake(Lane& lane);
  void expire_deadlines();

  std::unique_ptr<Engine> engine_;
  Instant now_ = steady_now();
};

Task<> sleep_for(Duration duration);

// Does blocking work in the loop's pool of threads, and ends when that has. Cancelling the task does not stop
// work that has begun, so `work` must own everything that it touches, and must not throw.
Task<> in_background(std::function<void()> work);

}  // namespace outgate
