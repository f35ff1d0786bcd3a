#pragma once

#include <boost/intrusive/list.hpp>
#include <coroutine>

#include "base/handle.hpp"

namespace outgate {

// Something that tasks wait for. It keeps no state: a waiter checks its own condition, in a loop.
// Waiters are resumed by the loop, never inside notify(), so a callback can call it at any point.
class Event : NonMovable {
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

 public:
  // Leaves its queue by itself when its task is destroyed.
  class [[nodiscard]] Waiter : public Hook, public std::suspend_always {
   public:
    explicit Waiter(Event& event) : event_(event) {}
    void await_suspend(std::coroutine_handle<> task) {
      task_ = task;
      event_.waiters_.push_back(*this);
    }

   private:
    friend class Event;
    Event& event_;
    std::coroutine_handle<> task_;
  };

  Waiter wait() { return Waiter(*this); }
  bool has_waiters() const { return !waiters_.empty(); }
  void notify() {
    if (has_waiters()) schedule();
  }

 private:
  friend class Loop;
  void schedule();
  void resume_first();

  boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>> waiters_;
};

}  // namespace outgate
