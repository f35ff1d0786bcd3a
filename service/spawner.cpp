// How a worker comes to be: what it loads first, since it can open no file, and what it gives up.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "sandbox/confinement.hpp"
#include "sandbox/supervisor.hpp"
#include "service/worker_main.hpp"

namespace outgate {
namespace {

void read_libraries_files() {
  is_public_suffix("com");
  OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, nullptr);
}

// Does what a first request would otherwise wait for, for as long as `has_time`.
void warm_up(const WorkerSettings& settings, const std::function<bool()>& has_time) {
  if (has_time()) SSL_CTX_free(SSL_CTX_new(TLS_method()));
  if (has_time()) Authority::generate(wall_now()).leaf(HostName::parse(kInternalHost).value(), wall_now());
  if (has_time()) settings.config.upstream.roots->get();
  if (has_time()) built_in_providers();
}

// Variables hold secrets that are not the session's.
void wipe_environment() {
#ifndef OUTGATE_SANITIZED  // The sanitizers keep pointers to their own.
  for (char** entry = environ; *entry != nullptr; ++entry) explicit_bzero(*entry, std::strlen(*entry));
#endif
}

void give_up_all(const WorkerSettings& settings) {
  wipe_environment();
  if (!drop_privileges(settings.user) && !settings.is_quiet && !settings.user)
    write_all(STDERR_FILENO,
              "outgate: sessions run as root with no capabilities, since it may not change its user\n");
}

}  // namespace

std::unique_ptr<ForkingHelper> start_spawner(WorkerSettings settings) {
  const auto prepare = [&settings] {
    // What is loaded here is shared by all workers.
    read_libraries_files();
    warm_up(settings, [] { return true; });
    built_in_services();
    give_up_all(settings);
  };
  const auto work = [&settings](MessagePipe::Message request) {
    if (request.text == "logs") return write_logs(std::move(request.fds.at(0)), std::move(request.fds.at(1)));
    serve_session(settings, {}, [&request] { return std::move(request.fds); });
  };
  return std::make_unique<ForkingHelper>("outgate-spawner", prepare, work);
}

void become_worker(const WorkerSettings& settings, SessionParts& parts, const MessagePipe& pipe) {
  // Signals from the terminal are for the command and the supervisor.
  const sigset_t signals = supervised_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Helper::close_other_descriptors(pipe, Helper::Stdio::kept);
  read_libraries_files();
  const Fd nothing(open("/dev/null", O_RDWR));
  give_up_all(settings);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // With the terminal, it could read what the user types.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing.get(), fd);
#ifndef OUTGATE_SANITIZED
  dup2(nothing.get(), STDERR_FILENO);
#endif
  const bool expects_requests = !parts.policy->allow.rules().empty();
  serve_session(settings, std::move(parts), [&] {
    pollfd channels{.fd = pipe.fd(), .events = POLLIN};
    warm_up(settings, [&] { return expects_requests && poll(&channels, 1, 0) == 0; });
    return pipe.receive().value_or(MessagePipe::Message()).fds;
  });
}

}  // namespace outgate
