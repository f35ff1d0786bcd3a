#include "net/loop.hpp"

#include <sys/epoll.h>

#include <array>
#include <utility>
// After <utility>, which they use without including it.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <mutex>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"

namespace outgate {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr size_t kBackgroundThreads = 2;

// One that Asio waits for, and does not own.
class Descriptor : public asio::posix::basic_descriptor<asio::io_context::executor_type> {
 public:
  Descriptor(asio::io_context& io, int fd) : basic_descriptor(io.get_executor()) {
    error_code error;
    static_cast<void>(assign(fd, error));  // It also returns the error.
    if (error) fail("cannot watch a descriptor: {}", error.message());
  }
  ~Descriptor() { release(); }
};

Task<> run_to_end(Task<> main, bool& done, std::exception_ptr& exception) {
  try {
    co_await main;
  } catch (...) {
    exception = std::current_exception();
  }
  done = true;
}

}  // namespace

struct Loop::Engine {
  asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};  // Other threads only post.
  asio::executor_work_guard<asio::io_context::executor_type> keeps_running{io.get_executor()};
  Fd epoll{epoll_create1(EPOLL_CLOEXEC)};
  Descriptor sockets{io, epoll.get()};
  bool awaits_sockets = false;
  asio::steady_timer timer{io};
  Instant timer_due;
  std::mutex alone;
  std::optional<asio::thread_pool> pool;

  // By descriptor. The serial tells a late event for a closed descriptor from one for its successor.
  std::vector<Watch*> watches;
  uint32_t last_serial = 0;
  boost::intrusive::multiset<Deadline, boost::intrusive::constant_time_size<false>> deadlines;
};

struct Readiness::State {
  std::optional<Descriptor> descriptor;
  std::function<void(For)> callback;
  std::array<bool, 2> is_expected{};
};

Readiness::Readiness(int fd, std::function<void(For)> callback) : state_(std::make_shared<State>()) {
  state_->descriptor.emplace(Loop::current().engine_->io, fd);
  state_->callback = std::move(callback);
}

// A wait that has just ended may still be in Asio's queue.
Readiness::~Readiness() { state_->descriptor.reset(); }

void Readiness::expect(For what) {
  const auto index = static_cast<size_t>(what);
  if (std::exchange(state_->is_expected.at(index), true)) return;
  state_->descriptor->async_wait(what == For::reading ? Descriptor::wait_read : Descriptor::wait_write,
                                 [state = state_, what, index](error_code /*error*/) {
                                   state->is_expected.at(index) = false;
                                   if (state->descriptor) state->callback(what);
                                 });
}

void Event::schedule() {
  auto& ready = Loop::current().ready_.waiters_;
  ready.splice(ready.end(), waiters_);
}

void Event::resume_first() {
  const std::coroutine_handle<> task = waiters_.front().task_;
  waiters_.pop_front();
  task.resume();
}

Watch::Watch(int fd, uint32_t events, Callback callback)
    : fd_(fd), serial_(++Loop::current().engine_->last_serial), callback_(std::move(callback)) {
  Loop::Engine& engine = *Loop::current().engine_;
  const auto index = static_cast<size_t>(fd);
  epoll_event request{.events = events, .data = {.u64 = uint64_t{serial_} << 32 | index}};
  if (epoll_ctl(engine.epoll.get(), EPOLL_CTL_ADD, fd, &request) != 0) fail_errno("cannot watch a socket");
  if (index >= engine.watches.size()) engine.watches.resize(index + 1);
  engine.watches[index] = this;
}

Watch::~Watch() {
  Loop::Engine& engine = *Loop::current().engine_;
  engine.watches[static_cast<size_t>(fd_)] = nullptr;
  epoll_ctl(engine.epoll.get(), EPOLL_CTL_DEL, fd_, nullptr);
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

Loop::Loop() : engine_(std::make_unique<Engine>()) { current_ = this; }

Loop::~Loop() {
  engine_->pool.reset();  // Its threads post to this loop.
  current_ = nullptr;
}

void Loop::run(Task<> main) {
  Engine& engine = *engine_;
  std::exception_ptr exception;
  bool done = false;
  now_ = steady_now();
  Task<> task = run_to_end(std::move(main), done, exception);
  task.await_ready();
  while (!done) {  // NOLINT(bugprone-infinite-loop): the task sets it.
    await_sockets();
    if (!engine.deadlines.empty()) await_deadline(engine.deadlines.begin()->queued_for_);
    ready_.has_waiters() || end_of_turn_.has_waiters() ? engine.io.poll() : engine.io.run_one();
    take_turn();
  }
  if (exception) std::rethrow_exception(exception);
}

void Loop::await_sockets() {
  Engine& engine = *engine_;
  if (std::exchange(engine.awaits_sockets, true)) return;
  engine.sockets.async_wait(Descriptor::wait_read, [&engine](error_code /*error*/) {
    engine.awaits_sockets = false;
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(engine.epoll.get(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
      const Watch* watch = engine.watches[static_cast<uint32_t>(event.data.u64)];
      if (watch != nullptr && watch->serial_ == event.data.u64 >> 32) watch->callback_(event.events);
    }
  });
}

// One timer serves all deadlines. Setting it is a system call, so it is only ever brought forward.
void Loop::await_deadline(Instant due) {
  Engine& engine = *engine_;
  if (engine.timer_due > now_ && engine.timer_due <= due) return;
  engine.timer_due = due;
  engine.timer.expires_at(due);
  engine.timer.async_wait([](error_code /*cancelled*/) {});  // A turn follows every handler.
}

void Loop::take_turn() {
  now_ = steady_now();
  while (ready_.has_waiters()) ready_.resume_first();
  end_of_turn_.notify();
  while (ready_.has_waiters()) ready_.resume_first();
  expire_deadlines();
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

Task<> in_background(std::function<void()> work) {
  struct Errand {
    std::function<void()> work;
    bool is_done = false;
    Event done;
  };
  asio::io_context& io = Loop::current().engine_->io;
  std::optional<asio::thread_pool>& pool = Loop::current().engine_->pool;
  if (!pool) pool.emplace(kBackgroundThreads);
  const auto errand = std::make_shared<Errand>();
  errand->work = std::move(work);
  // Work whose task has been cancelled is not begun.
  asio::post(*pool, [&io, wanted = std::weak_ptr(errand)] {
    const std::shared_ptr<Errand> begun = wanted.lock();
    if (!begun) return;
    std::exchange(begun->work, nullptr)();
    asio::post(io, [begun] {
      begun->is_done = true;
      begun->done.notify();
    });
  });
  while (!errand->is_done) co_await errand->done.wait();
}

Task<> in_background_alone(std::function<void()> work) {
  return in_background([&alone = Loop::current().engine_->alone, work = std::move(work)] {
    const std::scoped_lock lock(alone);
    work();
  });
}

Task<> sleep_for(Duration duration) {
  Event event;
  const Deadline deadline(event, duration);
  co_await event.wait();
}

}  // namespace outgate
