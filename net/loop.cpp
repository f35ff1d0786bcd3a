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
#include <deque>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"

namespace outgate {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

thread_local Loop* current_loop = nullptr;

constexpr size_t kBackgroundThreads = 2;
constexpr Duration kSlice = std::chrono::microseconds(30);

// One that Asio waits for, and does not own.
class Descriptor : public asio::posix::basic_descriptor<asio::io_context::executor_type> {
 public:
  Descriptor(asio::io_context& io, int fd) : basic_descriptor(io.get_executor()) {
    error_code error;
    assign(fd, error);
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
  std::optional<asio::thread_pool> pool;

  std::deque<Lane> lanes{1};  // The first is for tasks of no session.
  std::vector<Lane*> spare_lanes;
  std::deque<Lane*> fresh;
  std::deque<Lane*> busy;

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
  while (!waiters_.empty()) {
    Waiter& waiter = waiters_.front();
    Lane& lane = *waiter.lane_;
    waiters_.pop_front();
    (&lane == current_lane ? lane.running_ : lane.woken_).waiters_.push_back(waiter);
    if (!lane.is_queued_) Loop::current().wake(lane);
  }
}

void Event::resume_first() {
  const std::coroutine_handle<> task = waiters_.front().task_;
  waiters_.pop_front();
  task.resume();
}

Lane::Lease::Lease() {
  Loop::Engine& engine = *Loop::current().engine_;
  if (engine.spare_lanes.empty()) engine.spare_lanes.push_back(&engine.lanes.emplace_back());
  lane_ = engine.spare_lanes.back();
  engine.spare_lanes.pop_back();
}

Lane::Lease::~Lease() { Loop::current().engine_->spare_lanes.push_back(lane_); }

Lane::Scope::~Scope() { Loop::current().wake(*std::exchange(current_lane, outer_)); }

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

Loop::Loop(Thread thread) : engine_(std::make_unique<Engine>()) {
  if (thread == Thread::own) become_current();
}

Loop::~Loop() {
  engine_->pool.reset();  // Its threads post to this loop.
  if (current_loop != this) return;
  current_loop = nullptr;
  current_lane = nullptr;
}

void Loop::become_current() {
  current_loop = this;
  current_lane = &engine_->lanes.front();
}

Loop& Loop::current() { return *current_loop; }

void Loop::post(std::function<void()> work) {
  asio::post(engine_->io, [this, work = std::move(work)] {
    now_ = steady_now();
    const Lane::Scope scope(engine_->lanes.front());
    work();
  });
}

void Loop::wake(Lane& lane) {
  if (!std::exchange(lane.is_queued_, true)) engine_->fresh.push_back(&lane);
}

void Loop::run(Task<> main) {
  Engine& engine = *engine_;
  std::exception_ptr exception;
  bool done = false;
  become_current();
  now_ = steady_now();
  Task<> task = run_to_end(std::move(main), done, exception);
  task.await_ready();
  wake(engine.lanes.front());
  current_lane = nullptr;
  while (!done) {  // NOLINT(bugprone-infinite-loop): the task sets it.
    await_sockets();
    if (!engine.deadlines.empty()) await_deadline(engine.deadlines.begin()->queued_for_);
    engine.fresh.empty() && engine.busy.empty() ? engine.io.run_one() : engine.io.poll();
    take_turn();
  }
  current_lane = &engine.lanes.front();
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
  Engine& engine = *engine_;
  now_ = steady_now();
  if (!engine.busy.empty()) {
    engine.fresh.push_back(engine.busy.front());
    engine.busy.pop_front();
  }
  for (size_t count = engine.fresh.size(); count > 0; --count) {
    Lane& lane = *engine.fresh.front();
    engine.fresh.pop_front();
    serve(lane);
  }
  expire_deadlines();
}

// To the end of the lane's turn, or of its slice.
void Loop::serve(Lane& lane) {
  const auto start = [&lane](Lane::Phase phase, Event& waiting) {
    lane.phase_ = phase;
    lane.running_.waiters_.splice(lane.running_.waiters_.end(), waiting.waiters_);
  };
  const bool is_shared = engine_->lanes.size() - engine_->spare_lanes.size() > 2;
  const Instant limit = is_shared ? steady_now() + kSlice : Instant::max();
  current_lane = &lane;
  if (lane.phase_ == Lane::Phase::idle) start(Lane::Phase::tasks, lane.woken_);
  while (lane.phase_ != Lane::Phase::idle) {
    if (lane.running_.has_waiters()) {
      lane.running_.resume_first();
      if (is_shared && steady_now() > limit && lane.running_.has_waiters()) break;
    } else if (lane.phase_ == Lane::Phase::tasks) {
      start(Lane::Phase::ending, lane.end_of_turn_);
    } else {
      lane.phase_ = Lane::Phase::idle;
    }
  }
  current_lane = nullptr;
  lane.is_queued_ =
      lane.phase_ != Lane::Phase::idle || lane.woken_.has_waiters() || lane.end_of_turn_.has_waiters();
  if (lane.is_queued_) engine_->busy.push_back(&lane);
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
  Loop& loop = Loop::current();
  std::optional<asio::thread_pool>& pool = loop.engine_->pool;
  if (!pool) pool.emplace(kBackgroundThreads);
  const auto errand = std::make_shared<Errand>();
  errand->work = std::move(work);
  // Work whose task has been cancelled is not begun.
  asio::post(*pool, [&loop, wanted = std::weak_ptr(errand)] {
    const std::shared_ptr<Errand> begun = wanted.lock();
    if (!begun) return;
    std::exchange(begun->work, nullptr)();
    loop.post([begun] {
      begun->is_done = true;
      begun->done.notify();
    });
  });
  while (!errand->is_done) co_await errand->done.wait();
}

Task<> sleep_for(Duration duration) {
  Event event;
  const Deadline deadline(event, duration);
  co_await event.wait();
}

}  // namespace outgate
