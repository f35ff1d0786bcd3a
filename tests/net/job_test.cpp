#include "net/job.hpp"

#include "net/buffer.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

Task<int> at_once() { co_return 1; }

Task<> add_up(int count, int& sum) {
  for (int i = 0; i < count; ++i) {
    const int one = co_await at_once();
    sum += one;
  }
}

Task<int> hold_until(Event& event, std::shared_ptr<int> held) {
  co_await event.wait();
  co_return *held;
}

Task<> ignore(Task<int> task) { co_await task; }

Task<> throw_later() {
  co_await Loop::current().end_of_turn().wait();
  fail("as planned");
}

Task<> until_size(JobSet& jobs, size_t size) {
  while (jobs.size() != size) co_await jobs.shrunk().wait();
}

TEST(Task, ALongRunOfTasksThatNeverWaitKeepsTheStackFlat) {
  Loop loop;
  int sum = 0;
  loop.run(add_up(200'000, sum));
  EXPECT_EQ(sum, 200'000);
}

TEST(Task, AnExceptionReachesTheCaller) {
  Loop loop;
  EXPECT_EQ(error_of([&] { loop.run(throw_later()); }), "as planned");
}

TEST(Job, ALimitCancelsATaskAndFreesWhatItHolds) {
  Loop loop;
  Event never;
  const auto held = std::make_shared<int>(7);
  std::optional<std::optional<int>> result;
  loop.run(store_result(with_timeout(1ms, hold_until(never, held)), result));
  EXPECT_FALSE(result.value());
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_FALSE(never.has_waiters());
}

Task<int> throw_before_a_result() {
  co_await throw_later();
  co_return 1;
}

TEST(Job, AnExceptionUnderALimitIsNotTakenForATimeout) {
  Loop loop;
  std::optional<std::optional<int>> result;
  EXPECT_EQ(error_of([&] { loop.run(store_result(with_timeout(1min, throw_before_a_result()), result)); }),
            "as planned");
}

TEST(Job, OneThatIsDestroyedAfterItsWakeUpIsNotResumed) {
  Loop loop;
  Event event;
  const auto held = std::make_shared<int>(7);
  {
    const Job job(ignore(hold_until(event, held)));
    event.notify();
  }
  loop.run(sleep_for(1ms));
  EXPECT_EQ(held.use_count(), 1);
}

TEST(JobSet, ForgetsEndedJobsAndCancelsTheRest) {
  Loop loop;
  Event first;
  Event never;
  const auto held = std::make_shared<int>(7);
  {
    JobSet jobs;
    jobs.spawn(ignore(at_once()));
    jobs.spawn(ignore(hold_until(first, held)));
    jobs.spawn(ignore(hold_until(never, held)));
    EXPECT_EQ(jobs.size(), 2);
    first.notify();
    loop.run(until_size(jobs, 1));
    EXPECT_EQ(held.use_count(), 2);
  }
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Deadline, CanBePutOffAndBroughtForward) {
  Loop loop;
  Event event;
  Deadline later(event, 1ms);
  Deadline sooner(event, 1h);
  later.set(1h);
  sooner.set(1ms);
  loop.run(sleep_for(5ms));
  EXPECT_FALSE(later.expired());
  EXPECT_TRUE(sooner.expired());
}

TEST(Buffer, KeepsItsBytesWhenItMovesOrGrows) {
  Buffer buffer;
  std::string expected;
  for (size_t round = 0; round < 40; ++round) {
    const std::string more(round * 1777, static_cast<char>('a' + round % 26));
    buffer.append(more);
    expected += more;
    const size_t taken = std::min(expected.size(), round * 1500);
    buffer.consume(taken);
    expected.erase(0, taken);
    buffer.trim();
    ASSERT_EQ(buffer.view(), expected);
  }
}

}  // namespace
}  // namespace outgate
