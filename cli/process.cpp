#include "cli/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <csignal>

#include "base/text.hpp"
#include "certs/roots.hpp"
#include "net/socket.hpp"
#include "sandbox/setup.hpp"

namespace outgate {
namespace {

sigset_t stop_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&set, number);
  return set;
}

// A link is followed only under /dev: elsewhere a sandbox may have planted it.
bool write_to_stream(const std::string& path, std::string_view content) {
  if (path.starts_with("/dev/fd/") || path == "/dev/stdout" || path == "/dev/stderr" || path == "/dev/null")
    return write_existing_file(path, content);
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return false;
  const Fd file(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY));
  return file && fstat(file.get(), &status) == 0 && S_ISFIFO(status.st_mode) &&
         write_all(file.get(), content);
}

// A reader never sees half of it.
void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  if (write_to_stream(path, content)) return;
  if (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) fail("cannot write {}", path);
  std::string temporary = path + ".XXXXXX";
  const Fd file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file && write_all(file.get(), content) && fchmod(file.get(), mode) == 0 &&
      rename(temporary.c_str(), path.c_str()) == 0)
    return;
  const std::string cause = describe_errno(errno);
  unlink(temporary.c_str());
  fail("cannot write {}: {}", path, cause);
}

}  // namespace

void keep_secrets_in() {
  prctl(PR_SET_DUMPABLE, 0);
  forbid_core_dumps();
}

void prepare_for_traffic() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void block_stop_signals() {
  const sigset_t set = stop_signals();
  sigprocmask(SIG_BLOCK, &set, nullptr);
  for (const int number : {SIGPIPE, SIGXFSZ}) signal(number, SIG_IGN);
}

Task<> until_told_to_stop(const std::function<Task<>()>& reopen_logs) {
  const sigset_t set = stop_signals();
  Inbox signals(Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)));
  for (signalfd_siginfo info{}; info.ssi_signo == 0 || info.ssi_signo == SIGHUP;) {
    while (read(signals.fd(), &info, sizeof info) != sizeof info) co_await signals.wait();
    if (info.ssi_signo == SIGHUP) co_await reopen_logs();
  }
}

MetricsServer::MetricsServer(const std::optional<std::string>& address) {
  if (!address) return;
  const std::optional<Endpoint> endpoint = Endpoint::parse(*address);
  if (!endpoint) fail("--metrics: `{}` is not ADDRESS:PORT, such as 127.0.0.1:9464", *address);
  listening_ = about("--metrics", [&] { return open_server_socket(*endpoint, SOCK_STREAM); });
  mark_as_own(listening_.get());
  metrics_ = Metrics::make();
}

Task<> MetricsServer::serve() {
  if (metrics_) co_await serve_metrics(std::move(listening_), *metrics_, health_);
}

void write_runtime_files(const RuntimeFiles& files, std::vector<std::string> variables,
                         std::string_view ca_pem) {
  if (files.bundle) {
    replace_file(*files.bundle, read_host_roots().append(ca_pem), 0644);
    for (const std::string_view name : trust_variables())
      variables.push_back(
          fmt::format("{}={}", name, std::filesystem::absolute(*files.bundle).lexically_normal().string()));
  }
  if (!files.variables) return;
  const std::string text = join(variables, "\n") + '\n';
  replace_file(*files.variables, text, contains(text, "https_proxy=") ? 0600 : 0644);  // That has a password.
}

}  // namespace outgate
