// The coroutine type. A Task starts when it is awaited, and owns its frame: destroying a Task that is
// suspended cancels it, and runs the destructors of its locals. Whatever a task holds (a socket, a place in a
// queue, an outcome to record) is therefore released by a destructor, and no code checks for cancellation.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>
#include "base/memory.hpp"

namespace outgate {

template <typename T>
struct TaskResult {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Frame = std::coroutine_handle<promise_type>;

  struct ResumeCaller : std::suspend_always {
    std::coroutine_handle<> await_suspend(Frame frame) noexcept { return frame.promise().caller; }
  };

  struct promise_type : TaskResult<T> {
    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr exception;

    // A frame is not wiped. What it holds on the heap is, and so is a Secret.
    static void* operator new(size_t size) { return ::operator new(size); }
    static void operator delete(void* frame, size_t size) { delete_unwiped(frame, size); }

    Task get_return_object() { return Task(Frame::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }
  };

  Task() = default;
  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Task& operator=(Task other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (frame_) frame_.destroy();
  }

  // Runs the task until it first waits. It runs as a plain call, so a loop of tasks that finish at once needs
  // no tail calls to keep the stack flat; sanitised builds have none.
  bool await_ready() {
    frame_.resume();
    return frame_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) { frame_.promise().caller = caller; }
  T await_resume() {
    if (frame_.promise().exception) std::rethrow_exception(frame_.promise().exception);
    return frame_.promise().take();
  }

 private:
  explicit Task(Frame frame) : frame_(frame) {}
  Frame frame_;
};

// A task whose result is at hand.
template <typename T>
Task<T> just(T result) {
  co_return std::move(result);
}

}  // namespace outgate
