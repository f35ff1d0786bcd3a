// One thread's event loop. Asio runs it; only loop.cpp includes Asio.
//
// Sockets are watched, edge-triggered, on an epoll descriptor of our own that Asio waits on. Asio's own waits
// cost an epoll_ctl each, and a read that finds nothing; remembering readiness saves both.
//
// A turn takes the descriptors' events, runs the tasks that they wake, and then runs the tasks that waited
// for the end of the turn. That last step is where the turn's audit records are written, in one batch.
#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/clock.hpp"
#include "net/event.hpp"
#include "net/task.hpp"

namespace outgate {

// Calls back when a descriptor has epoll events. It must be destroyed before the descriptor is closed.
class Watch : Pinned {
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
    : Pinned,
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

class Loop : Pinned {
 public:
  Loop();
  ~Loop();
  static Loop& current();

  // Runs until the task ends, and throws what it throws.
  void run(Task<> main);

  // The time at which this turn began.
  Instant now() const { return now_; }
  Event& end_of_turn() { return end_of_turn_; }

 private:
  friend class Deadline;
  friend class Event;
  friend class Watch;
  struct Engine;

  void turn();
  void dispatch_descriptors();
  void expire_deadlines();
  void await_next_turn();

  std::unique_ptr<Engine> engine_;
  Instant now_ = steady_now();
  Event runnable_;
  Event end_of_turn_;
};

Task<> sleep_for(Duration duration);

}  // namespace outgate
