// The process that writes a daemon's logs. It is apart from the sessions so that none of them can block or
// rewrite a log that others share, and apart from the daemon so that it can outlive that.
#include <sys/prctl.h>
#include <unistd.h>

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sandbox/confinement.hpp"
#include "service/audit_options.hpp"
#include "service/remote_log.hpp"
#include "service/worker_main.hpp"

namespace outgate {
namespace {

// All sessions wait while a log that is a pipe is full, so only the daemon's own may take long.
constexpr Duration kSessionLogTimeout = std::chrono::milliseconds(10);

class LogWriterMain : NonMovable {
 public:
  LogWriterMain(Fd commands, Fd clerk) : link_(std::move(commands), std::move(clerk)) {}

  // Until it has neither a daemon nor a session.
  Task<> run() {
    const Job reader(read_commands());
    while (!link_.is_away() ||
           std::ranges::any_of(users_, [](const auto& user) { return user.second.is_writing(); }))
      co_await link_.changed().wait();
  }

 private:
  // A session; or the daemon, under the empty name.
  struct User {
    bool is_writing() const { return line && !line->done(); }
    std::shared_ptr<Log> log;
    std::optional<Job> line;
  };

  Task<> read_commands() {
    for (;;) {
      DaemonLink::Command command = co_await link_.next_command();
      Envelope reply{"200", "", {}, command.envelope.id};
      try {
        reply.body = handle(command.envelope);
      } catch (const std::exception& error) {
        reply.verb = "400";
        reply.body = error.what();
      }
      command.from->send(std::move(reply));
    }
  }

  // A command's body is `USER REST`.
  std::string handle(Envelope& command) {
    const Halves halves = cut(command.body, " ");
    const std::string name(halves.before), rest(halves.after);
    if (command.verb == "open") {
      std::shared_ptr<Log> log =
          open(rest, std::move(command.fds.at(0)), name.empty() ? Log::kTimeout : kSessionLogTimeout);
      User& user = users_[name];
      user.log = std::move(log);
      if (command.fds.size() > 1)
        user.line.emplace(write_for_worker(std::move(command.fds[1]), user.log), &link_.changed());
    } else if (command.verb == "close") {
      const auto user = users_.extract(name);
      if (user && !rest.empty() && user.mapped().log->append(rest) != 0) fail("the last record is lost");
    } else if (command.verb == "rotate") {
      if (const std::shared_ptr<Log> log = find(rest)) log->continue_in(std::move(command.fds.at(0)));
    } else if (command.verb == "proofs") {
      proofs_ = proofs_with(Secret(rest), name == "sync");
      for (auto& [path, open] : logs_) prove(*open.log.lock());
    } else if (command.verb == "outlive") {
      link_.outlive_daemon(std::move(command.fds.at(0)));
    } else {
      fail("the writer of logs was started by a daemon that could not `{}`", command.verb);
    }
    return std::to_string(users_.size());
  }

  std::shared_ptr<Log> find(const std::string& path) const {
    const auto found = logs_.find(path);
    return found == logs_.end() ? nullptr : found->second.log.lock();
  }

  std::shared_ptr<Log> open(const std::string& path, Fd file, Duration timeout) {
    if (std::shared_ptr<Log> log = find(path)) {
      // An earlier daemon may have been the one who was told.
      if (const int error = logs_.at(path).error; error != 0) report(path, error);
      return log;
    }
    std::shared_ptr<Log> log(new Log(path, std::move(file), timeout), [this](Log* closed) {
      if (logs_.extract(closed->path()).mapped().error != 0) link_.tell({"closed", closed->path()});
      delete closed;
    });
    log->on_fault = std::bind_front(&LogWriterMain::report, this, path);
    logs_[path].log = log;
    prove(*log);
    return log;
  }

  void prove(Log& log) {
    log.add_checkpoint();  // With the key of an earlier daemon, if that had one.
    log.proofs = proofs_;
    log.proofs.syncs = proofs_.syncs && !log.is_stream();
    if (!proofs_.key_id.empty()) logs_.at(log.path()).signer.emplace(sign_regularly(log));
  }

  void report(const std::string& path, int error) {
    logs_.at(path).error = error;
    link_.tell({"fault", fmt::format("{} {}", error, path)});
  }

  struct OpenLog {
    std::weak_ptr<Log> log;
    int error = 0;
    std::optional<Job> signer;
  };

  DaemonLink link_;
  LogProofs proofs_;
  std::map<std::string, OpenLog> logs_;
  std::map<std::string, User> users_;
};

}  // namespace

void write_logs(Fd commands, Fd clerk) {
  prctl(PR_SET_NAME, "outgate-logs");
  Loop loop;
  LogWriterMain writer(std::move(commands), std::move(clerk));
  confine_process(Files::none);
  loop.run(writer.run());
  _exit(0);
}

}  // namespace outgate
