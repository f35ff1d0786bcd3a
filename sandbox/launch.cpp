#include "sandbox/launch.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "net/socket.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/setup.hpp"
#include "sandbox/supervisor.hpp"

namespace outgate {
namespace {

constexpr std::string_view kReady = "ready";
constexpr int kSetUpMs = 60'000;

// How signals were set when Outgate started. The command gets them as they were.
struct InheritedSignals {
  sigset_t mask{};
  sighandler_t on_child = SIG_DFL;
};

InheritedSignals take_over_signals() {
  InheritedSignals inherited;
  const sigset_t all = supervised_signals();
  sigprocmask(SIG_BLOCK, &all, &inherited.mask);
  inherited.on_child = signal(SIGCHLD, SIG_DFL);
  return inherited;
}

FenceSockets set_up(const LaunchPlan& plan) {
  const MountPlan& mounts = plan.mounts;
  // A process that cannot be dumped may not write its own id maps. Nothing hostile runs before the exec.
  prctl(PR_SET_DUMPABLE, 1);
  seal_inherited_descriptors(mounts);
  forbid_core_dumps();
  enter_user_namespace(CLONE_NEWNET | CLONE_NEWNS);
  apply_mounts(mounts);
  // Apart from this process, whose settings the command inherits; and beside the slow work of raising the
  // fence.
  std::optional<Helper> finisher;
  if (!mounts.scratch.empty()) {
    finisher.emplace([&mounts](const MessagePipe& /*pipe*/) {
      for (const MountPlan::Scratch& scratch : mounts.scratch) scratch.finish();
    });
  }
  FenceSockets sockets;
  if (plan.raises_fence)
    raise_fence({.forwarded = plan.forwarded}, [&sockets](FenceSockets made) { sockets = std::move(made); });
  if (finisher) finisher->pipe().receive(kSetUpMs / 2);  // Its end of the pipe closes when it is done.
  finisher.reset();
  // The lock. This namespace owns neither the network nor the mounts, so even root in it cannot change them.
  enter_user_namespace(0);
  filter_system_calls(mounts);
  return sockets;
}

[[noreturn]] void execute(LaunchPlan& plan, const InheritedSignals& signals) {
  signal(SIGCHLD, signals.on_child);
  sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
  const std::vector<char*> arguments = pointers_to(plan.command);
  execvpe(arguments[0], arguments.data(), pointers_to(plan.environment).data());
  const int error = errno;
  write_all(STDERR_FILENO,
            fmt::format("outgate: cannot run `{}`: {}\n", printable(plan.command[0]), describe_errno(error)));
  _exit(error == ENOENT ? 127 : 126);
}

[[noreturn]] void run_child(LaunchPlan& plan, const MessagePipe& pipe, const InheritedSignals& signals) {
  try {
    FenceSockets sockets = plan.is_sandboxed ? set_up(plan) : FenceSockets();
    if (plan.raises_fence)
      plan.environment.push_back("OUTGATE_PROXY=http://" +
                                 local_endpoint(sockets.explicit_proxy.get()).text());
    // Killing Outgate kills the command, as killing the command itself would have.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pipe.send(kReady, plan.raises_fence ? std::move(sockets).to_list() : std::vector<Fd>()) &&
        pipe.receive())
      execute(plan, signals);
  } catch (const std::exception& error) {
    pipe.send(error.what());
  }
  _exit(125);
}

}  // namespace

Launch::Launch(LaunchPlan plan) {
  const InheritedSignals signals = take_over_signals();
  auto [mine, theirs] = MessagePipe::open();
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start a process");
  if (pid_ == 0) {
    mine.close();
    run_child(plan, theirs, signals);
  }
  theirs.close();
  pipe_ = std::move(mine);

  try {
    std::optional<MessagePipe::Message> message = pipe_.receive(kSetUpMs);
    if (!message) fail("the sandbox's set-up ended without a word");
    if (message->text != kReady) {
      const std::string restriction = namespace_restriction();
      fail("{}{}{}", message->text, restriction.empty() ? "" : ". ", restriction);
    }
    if (plan.raises_fence) sockets_ = FenceSockets::from_list(std::move(message->fds));
  } catch (const Error&) {
    abandon();
    throw;
  }
}

Launch::~Launch() {
  if (!released_) abandon();
}

void Launch::abandon() {
  pipe_.close();
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Launch::release() {
  pipe_.send("go");
  pipe_.close();
  released_ = true;
}

MountFolder::MountFolder() {
  const std::string chosen = environment_value("TMPDIR");
  for (const std::string& parent : {chosen, std::string("/tmp"), std::string("/dev/shm")}) {
    std::string name = parent + "/outgate-XXXXXX";
    if (!parent.starts_with('/') || mkdtemp(name.data()) == nullptr) continue;
    path_ = name;
    return;
  }
  fail_errno("cannot create a temporary folder; set TMPDIR to one that can be written");
}

MountFolder::~MountFolder() { rmdir(path_.c_str()); }

}  // namespace outgate
