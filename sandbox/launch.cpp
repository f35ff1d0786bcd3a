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
#include "sandbox/finisher.hpp"
#include "sandbox/setup.hpp"
#include "sandbox/supervisor.hpp"

namespace outgate {
namespace {

constexpr std::string_view kReady = "ready, with the finisher ";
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

struct Ready {
  FenceSockets sockets;
  pid_t finisher = 0;
};

Ready set_up(const LaunchPlan& plan) {
  const MountPlan& mounts = plan.mounts;
  // A process that cannot be dumped may not write its own id maps. Nothing hostile runs before the exec.
  prctl(PR_SET_DUMPABLE, 1);
  seal_inherited_descriptors(mounts);
  forbid_core_dumps();
  Ready ready;
  if (plan.network != nullptr) {
    ready.sockets = plan.network->enter();
  } else {
    enter_user_namespace(CLONE_NEWNET);
  }
  if (unshare(CLONE_NEWNS) != 0)
    fail_errno("cannot create a mount namespace{}", errno == ENOSPC ? " (see /proc/sys/user/)" : "");
  apply_mounts(mounts);
  std::optional<Finisher> finisher;
  if (mounts.scratch) finisher.emplace(*mounts.scratch);
  // The lock. This namespace owns neither the network nor the mounts, so even root in it cannot change them.
  enter_user_namespace(0);
  filter_system_calls(mounts);
  if (finisher) ready.finisher = finisher->start(plan.environment);
  return ready;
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
    auto [sockets, finisher] = plan.is_sandboxed ? set_up(plan) : Ready();
    if (plan.network != nullptr)
      plan.environment.push_back("OUTGATE_PROXY=http://" +
                                 local_endpoint(sockets.explicit_proxy.get()).text());
    // Killing Outgate kills the command, as killing the command itself would have.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pipe.send(fmt::format("{}{}", kReady, finisher),
                  plan.network != nullptr ? std::move(sockets).to_list() : std::vector<Fd>()) &&
        pipe.receive())
      execute(plan, signals);
  } catch (const std::exception& error) {
    pipe.send(error.what());
  }
  _exit(125);
}

}  // namespace

Launch::Launch(LaunchPlan plan) : has_network_(plan.network != nullptr) {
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
}

FenceSockets Launch::await_ready() {
  std::optional<MessagePipe::Message> message = pipe_.receive(kSetUpMs);
  if (!message) fail("the sandbox's set-up ended without a word");
  if (!message->text.starts_with(kReady)) {
    const std::string restriction = namespace_restriction();
    fail("{}{}{}", message->text, restriction.empty() ? "" : ". ", restriction);
  }
  finisher_ = static_cast<pid_t>(parse_unsigned(message->text.substr(kReady.size())).value());
  return has_network_ ? FenceSockets::from_list(std::move(message->fds)) : FenceSockets();
}

Launch::~Launch() {
  for (const pid_t child : {released_ ? 0 : pid_, finisher_}) {
    if (child > 0 && kill(child, SIGKILL) == 0) waitpid(child, nullptr, 0);
  }
}

void Launch::dismiss_finisher() const {
  if (finisher_ > 0) kill(finisher_, SIGKILL);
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
