#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "certs/roots.hpp"
#include "cli/commands.hpp"
#include "cli/process.hpp"
#include "policy/yaml/units.hpp"
#include "sandbox/confinement.hpp"
#include "service/daemon.hpp"

namespace outgate {
namespace {

constexpr uint64_t kMaxThreads = 256;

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

Task<> watch_helper(Fencer& fencer, Health& health) {
  for (;;) {
    const bool was_replaced = co_await fencer.until_helper_dies();
    if (!was_replaced) break;
    write_all(STDERR_FILENO, "outgate: a helper that raises fences has died, and has been replaced\n");
  }
  health.report("the helper that raises fences",
                "has died, so no sandbox can be attached; restart the daemon");
}

Task<> serve_until_stopped(const ServeOptions& options, Daemon& daemon, Logs& logs, Duration drain) {
  {
    UnixListener control(options.control);
    const Job api(daemon.serve(control.take()));
    if (!options.quiet) write_all(STDERR_FILENO, fmt::format("outgate: serving at {}\n", options.control));
    tell_systemd("READY=1");
    co_await until_told_to_stop(logs);
  }
  co_await daemon.stop(drain);
}

}  // namespace

int serve(const ServeOptions& options) {
  keep_secrets_in();
  Fencer fencer;
  Daemon::Settings settings{.threads = std::max(1U, std::thread::hardware_concurrency()),
                            .trusts_other_networks = options.trusts_other_networks};
  if (options.threads) settings.threads = about("--threads", [&] { return parse_count(*options.threads); });
  if (options.threads && settings.threads > kMaxThreads) fail("--threads: {} is the most", kMaxThreads);
  const Duration drain = about("--drain", [&] { return parse_duration(options.drain); });
  RuntimeConfig config = load_runtime_config(options.upstream, read_host_roots());
  settings.ca = read_ca(options.ca);
  make_authority(options.ca);  // A bad one is found now.
  MetricsServer metrics(options.metrics);
  config.meter = metrics.meter();
  Logs logs(&metrics.health());
  if (options.audit) settings.log = logs.open(*options.audit);
  prepare_for_traffic();
  start_sharing_descriptors();
  block_stop_signals();
  config.upstream.roots->get();  // Here, so that no session waits for it.

  confine_process(Files::writable);
  Loop loop;
  const Job metering(metrics.serve());
  const Job watching(watch_helper(fencer, metrics.health()));
  Daemon daemon(config, std::move(settings), fencer, logs);
  loop.run(serve_until_stopped(options, daemon, logs, drain));
  return 0;
}

}  // namespace outgate
