#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <csignal>
#include <thread>

#include "sandbox/confinement.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

// The tests' build kills a process for a call that the release build only refuses.
template <typename Attempt>
void expect_refused(Files files, Attempt attempt) {
  const auto confined = [&] {
    confine_process(files);
    attempt();
    _exit(0);
  };
  EXPECT_EXIT(confined(), testing::KilledBySignal(SIGSYS), "");
}

TEST(ConfinementDeathTest, TakesAwayWhatServingDoesNotNeed) {
  expect_refused(Files::writable, [] { execl("/bin/true", "true", nullptr); });
  expect_refused(Files::writable, [] { unshare(CLONE_NEWUSER); });
  expect_refused(Files::writable, [] { socket(AF_PACKET, SOCK_RAW, 0); });
  expect_refused(Files::writable,
                 [] { static_cast<void>(mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); });
  expect_refused(Files::read_only, [] { open("/dev/null", O_WRONLY); });
}

TEST(ConfinementDeathTest, AWorkerCanOpenNoFileAndReachNoProcess) {
  const auto confined = [] {
    confine_process(Files::none);
    std::thread([] {}).join();
    const bool opens = open("/dev/null", O_RDONLY) >= 0 || open("/", O_PATH) >= 0;
    _exit(!opens && errno == ENOENT && socket(AF_INET, SOCK_STREAM, 0) >= 0 ? 0 : 1);
  };
  EXPECT_EXIT(confined(), testing::ExitedWithCode(0), "");
  expect_refused(Files::none, [] { socket(AF_UNIX, SOCK_STREAM, 0); });
  expect_refused(Files::none, [] { kill(getpid(), 0); });
  expect_refused(Files::none, [] { fchmod(-1, 0); });
}

TEST(ConfinementDeathTest, LeavesThreadsSocketsAndReading) {
  const auto confined = [] {
    confine_process(Files::read_only);
    std::thread([] {}).join();
    _exit(open("/dev/null", O_RDONLY) >= 0 && socket(AF_INET, SOCK_STREAM, 0) >= 0 ? 0 : 1);
  };
  EXPECT_EXIT(confined(), testing::ExitedWithCode(0), "");
}

}  // namespace

}  // namespace outgate
