#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <csignal>

#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/process.hpp"
#include "policy/yaml/units.hpp"
#include "sandbox/confinement.hpp"
#include "service/daemon.hpp"
#include "service/worker_main.hpp"

namespace outgate {
namespace {

// sd_notify(3)
void tell_systemd(std::string_view state) {
  const std::string path = environment_value("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (size > 0)
    sendto(fd.get(), state.data(), state.size(), MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size));
}

// `job` is what it does, and `loss` what cannot be done without it.
Task<> watch_helper(ForkingHelper& helper, std::string job, std::string loss, Health& health) {
  for (;;) {
    const bool was_replaced = co_await helper.until_it_dies();
    if (!was_replaced) break;
    write_all(STDERR_FILENO, fmt::format("outgate: a helper that {} has died, and has been replaced\n", job));
  }
  health.report("the helper that " + job, fmt::format("has died, so {}; restart the daemon", loss));
}

// It goes as if it had been killed, which its sessions must outlive anyway.
Task<> leave_on_signal(const std::string& control) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  Inbox signals(Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)));
  for (signalfd_siginfo info{}; read(signals.fd(), &info, sizeof info) != sizeof info;)
    co_await signals.wait();
  unlink(control.c_str());
  _exit(0);
}

Task<> serve_until_stopped(const ServeOptions& options, Daemon& daemon, Duration drain) {
  {
    UnixListener control(options.control);
    co_await daemon.open_log();
    const Job api(daemon.serve(control.take()));
    std::optional<Job> leaving;
    if (options.state) {
      // Nothing may fail after this: a daemon that gives up takes its sessions with it.
      leaving.emplace(leave_on_signal(options.control));
      daemon.take_up_sessions();
      co_await daemon.reopen_logs();  // They may have been rotated.
    }
    if (!options.quiet) write_all(STDERR_FILENO, fmt::format("outgate: serving at {}\n", options.control));
    tell_systemd("READY=1");
    const std::function<Task<>()> reopen = std::bind_front(&Daemon::reopen_logs, &daemon);
    co_await until_told_to_stop(reopen);
  }
  co_await daemon.stop(drain);
}

}  // namespace

int serve(const ServeOptions& options) {
  keep_secrets_in();
  Fencer fencer;
  if (options.threads) about("--threads", [&] { return parse_count(*options.threads); });
  const Duration drain = about("--drain", [&] { return parse_duration(options.drain); });
  prepare_for_traffic();
  const RuntimeConfig config = load_runtime_config(options.upstream, read_host_roots());
  const std::unique_ptr<ForkingHelper> spawner =
      start_spawner({config, options.user, options.metrics.has_value(), options.quiet});

  std::optional<StateFolder> state;
  if (options.state) about("--state", [&] { state.emplace(*options.state); });
  MetricsServer metrics(options.metrics);
  Daemon::Settings settings{.log = options.audit ? whole_log_path(*options.audit) : "",
                            .ca = read_ca(options.ca),
                            .meter = metrics.meter(),
                            .state = state ? &*state : nullptr,
                            .trusts_other_networks = options.trusts_other_networks,
                            .roots = config.upstream.roots,
                            .audit = options.proofs};
  if (options.max_memory)
    settings.max_memory = about("--max-memory", [&] { return parse_size(*options.max_memory); });
  if (settings.ca)
    Authority::from_pem(settings.ca->first, settings.ca->second, wall_now());  // A bad one is found now.
  block_stop_signals();

  confine_process(Files::writable);
  Loop loop;
  const Job metering(metrics.serve());
  const Job fences(
      watch_helper(fencer.helper(), "raises fences", "no sandbox can be attached", metrics.health()));
  const Job workers(watch_helper(*spawner, "starts sessions", "no session can be created", metrics.health()));
  Daemon daemon(std::move(settings), *spawner, fencer, metrics.health());
  loop.run(serve_until_stopped(options, daemon, drain));
  return 0;
}

}  // namespace outgate
