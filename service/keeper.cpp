#include "service/keeper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "identity/sources.hpp"
#include "sandbox/confinement.hpp"
#include "service/api_input.hpp"
#include "service/token_source.hpp"

namespace outgate {
namespace {

constexpr Duration kNoLimit = std::chrono::milliseconds(-1);

void read_when_asked(const Channel& channel, const CredentialSpec& spec, bool prints_failures) {
  for (std::string last; channel.receive(kNoLimit);) {
    try {
      channel.send(
          {"value",
           JsonObject().raw("secret", secret_json(read_credential(spec, Asking::unattended))).done()});
    } catch (const Error& error) {
      if (prints_failures && std::exchange(last, error.what()) != error.what())
        write_all(STDERR_FILENO, fmt::format("outgate: {}; the last value stays in use\n", last));
      channel.send({"failed", error.what()});
    }
  }
}

void leave_terminal() {
  setsid();
  const Fd nothing(open("/dev/null", O_RDWR));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), fd);
}

// It ends when its channel does. Signals for the whole group are the supervisor's to handle.
void keep_only_channel(const MessagePipe& pipe, const Fd& end, Keepers::Life life) {
  sigset_t all;
  sigfillset(&all);
  if (life == Keepers::Life::outlives) sigdelset(&all, SIGTERM);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  dup3(end.get(), pipe.fd(), O_CLOEXEC);
  Helper::close_other_descriptors(pipe, Helper::Stdio::kept);
}

}  // namespace

void Keepers::start_notifier(const std::vector<std::string>& command, Fd end, Life life) {
  Helper& helper = helpers_.emplace_back([&](const MessagePipe& pipe) {
    prctl(PR_SET_NAME, "outgate-notify");
    keep_only_channel(pipe, end, life);
    leave_terminal();
    const Channel channel{Fd(pipe.fd())};
    while (const std::optional<Envelope> news = channel.receive(kNoLimit)) {
      std::vector<std::string> words = command;
      // The worker is not trusted to have kept it from being an option.
      words.push_back("Session " + percent_encode(cut(news->body, " ").after.substr(0, kKiB), " /:@,=+%"));
      try {
        run_command(words, Asking::unattended);
      } catch (const Error&) {  // The request waits all the same.
      }
    }
  });
  if (life == Life::outlives) helper.let_go();
}

void Keepers::start(const CredentialSpec& spec, const Secrets& secrets, Fd end,
                    const std::shared_ptr<TrustStore>& roots, Life life) {
  Helper& helper = helpers_.emplace_back([&](const MessagePipe& pipe) {
    prctl(PR_SET_NAME, "outgate-keeper");
    keep_only_channel(pipe, end, life);
    if (life == Life::outlives || spec.renewal) leave_terminal();
    if (!spec.renewal) return read_when_asked(Channel{Fd(pipe.fd())}, spec, prints_failures);
    Loop loop;
    Channel channel{Fd(pipe.fd())};
    const auto lasting = secrets.lasting.find(spec.name);
    TokenSource source(spec, lasting != secrets.lasting.end() ? lasting->second : Secret(), channel, roots);
    confine_process(spec.login() != nullptr ? Files::writable : Files::none);
    loop.run(source.serve());
  });
  // One that is renewing a login must get to save the new tokens, or the user is logged out.
  if (life == Life::outlives || spec.login() != nullptr) helper.let_go();
}

}  // namespace outgate
