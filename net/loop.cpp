#include "net/loop.hpp"

#include <sys/epoll.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <span>
#include <vector>

#include "base/error.hpp"

namespace outgate {
namespace {

namespace asio = boost::asio;

thread_local Loop* current_loop = nullptr;

int open_epoll() {
  const int fd = epoll_create1(EPOLL_CLOEXEC);
  if (fd < 0) fail_errno("cannot create an event loop");
  return fd;
}

Task<> run_then_stop(Task<> main, asio::io_context& context, std::exception_ptr& exception) {
  try {
    co_await main;
  } catch (...) {
    exception = std::current_exception();
  }
  context.stop();
}

}  // namespace

struct Loop::Engine {
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::posix::stream_descriptor epoll{context, open_epoll()};
  asio::steady_timer timer{context};
  bool awaiting_epoll = false;
  bool turn_posted = false;
  Instant timer_due = Instant::max();

  // By descriptor. The serial tells a late event for a closed descriptor from one for its successor.
  std::vector<Watch*> watches;
  uint32_t last_serial = 0;
  boost::intrusive::multiset<Deadline, boost::intrusive::constant_time_size<false>> deadlines;
};

void Event::schedule() {
  auto& runnable = Loop::current().runnable_.waiters_;
  runnable.splice(runnable.end(), waiters_);
}

void Event::resume_all() {
  while (!waiters_.empty()) {
    const std::coroutine_handle<> task = waiters_.front().task_;
    waiters_.pop_front();
    task.resume();
  }
}

Watch::Watch(int fd, uint32_t events, Callback callback)
    : fd_(fd), serial_(++Loop::current().engine_->last_serial), callback_(std::move(callback)) {
  Loop::Engine& engine = *Loop::current().engine_;
  const auto index = static_cast<size_t>(fd);
  epoll_event request{.events = events, .data = {.u64 = uint64_t{serial_} << 32 | index}};
  if (epoll_ctl(engine.epoll.native_handle(), EPOLL_CTL_ADD, fd, &request) != 0)
    fail_errno("cannot watch a socket");
  if (index >= engine.watches.size()) engine.watches.resize(index + 1);
  engine.watches[index] = this;
}

Watch::~Watch() {
  Loop::Engine& engine = *Loop::current().engine_;
  engine.watches[static_cast<size_t>(fd_)] = nullptr;
  epoll_ctl(engine.epoll.native_handle(), EPOLL_CTL_DEL, fd_, nullptr);
}

void Deadline::set(Duration from_now) {
  Loop& loop = Loop::current();
  due_ = loop.now() + from_now;
  expired_ = false;
  if (is_linked() && queued_for_ <= due_) return;
  unlink();
  queued_for_ = due_;
  loop.engine_->deadlines.insert(*this);
}

void Deadline::cancel() {
  unlink();
  expired_ = false;
}

Loop::Loop() : engine_(std::make_unique<Engine>()) { current_loop = this; }

Loop::~Loop() { current_loop = nullptr; }

Loop& Loop::current() { return *current_loop; }

void Loop::run(Task<> main) {
  std::exception_ptr exception;
  now_ = steady_now();
  engine_->context.restart();
  Task<> task = run_then_stop(std::move(main), engine_->context, exception);
  if (!task.await_ready()) {
    await_next_turn();
    engine_->context.run();
  }
  if (exception) std::rethrow_exception(exception);
}

void Loop::turn() {
  now_ = steady_now();
  dispatch_descriptors();
  runnable_.resume_all();
  expire_deadlines();
  end_of_turn_.notify();
  runnable_.resume_all();
  await_next_turn();
}

void Loop::dispatch_descriptors() {
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(engine_->epoll.native_handle(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
    const Watch* watch = engine_->watches[static_cast<uint32_t>(event.data.u64)];
    if (watch != nullptr && watch->serial_ == event.data.u64 >> 32) watch->callback_(event.events);
  }
}

void Loop::expire_deadlines() {
  auto& deadlines = engine_->deadlines;
  while (!deadlines.empty() && deadlines.begin()->queued_for_ <= now_) {
    Deadline& deadline = *deadlines.begin();
    deadline.unlink();
    if (deadline.due_ > now_) {
      deadline.set(deadline.due_ - now_);
    } else {
      deadline.expired_ = true;
      deadline.event_.notify();
    }
  }
}

void Loop::await_next_turn() {
  Engine& engine = *engine_;
  if (end_of_turn_.has_waiters() || runnable_.has_waiters()) {
    if (std::exchange(engine.turn_posted, true)) return;
    asio::post(engine.context, [this] {
      engine_->turn_posted = false;
      turn();
    });
    return;
  }
  if (!engine.deadlines.empty() && engine.deadlines.begin()->queued_for_ < engine.timer_due) {
    engine.timer_due = engine.deadlines.begin()->queued_for_;
    engine.timer.expires_at(engine.timer_due);
    engine.timer.async_wait([this](const boost::system::error_code& replaced) {
      if (replaced) return;
      engine_->timer_due = Instant::max();
      turn();
    });
  }
  if (std::exchange(engine.awaiting_epoll, true)) return;
  engine.epoll.async_wait(asio::posix::descriptor_base::wait_read, [this](const boost::system::error_code&) {
    engine_->awaiting_epoll = false;
    turn();
  });
}

Task<> sleep_for(Duration duration) {
  Event event;
  const Deadline deadline(event, duration);
  co_await event.wait();
}

}  // namespace outgate
