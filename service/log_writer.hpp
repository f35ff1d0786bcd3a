#pragma once

#include "net/unix_socket.hpp"
#include "sandbox/forking_helper.hpp"
#include "service/audit_options.hpp"
#include "service/state_folder.hpp"
#include "service/worker.hpp"

#include <set>

namespace outgate {

// The daemon's hold on the process that writes its logs. The daemon opens the files, since that one cannot.
// If it dies, another is started. Each task throws an Error that names the cause.
class LogWriter : NonMovable {
 public:
  // `state` may be null. With one, the writer of an earlier daemon is taken up, if it is still there.
  // Throws an Error if the key cannot be used.
  LogWriter(const ForkingHelper& spawner, const StateFolder* state, Health& health,
            const AuditOptions& options)
      : spawner_(spawner), state_(state), health_(health), key_(options.read_key()), syncs_(options.syncs) {}
  // The process ends by itself once no session writes to it.
  ~LogWriter();

  // Keeps the log open until close(). `user` is a session's name, or empty for the daemon. Users of one path
  // share its chain. With `line`, that session's RemoteLog is served.
  Task<> open(std::string user, std::string path, Fd line = {});
  // `last_record` may be empty.
  Task<> close(std::string user, std::string last_record);
  // After rotation. Says on stderr if it cannot; the old file then stays in use.
  Task<> reopen(std::string path);
  // The daemon's last call.
  Task<> finish();

 private:
  std::shared_ptr<Worker> process();
  Task<> watch(std::shared_ptr<Worker> process, bool is_new);
  Task<std::string> ask(Envelope command);

  const ForkingHelper& spawner_;
  const StateFolder* state_;
  Health& health_;
  Secret key_;
  bool syncs_;
  std::shared_ptr<Worker> process_;
  std::set<std::string> failing_;  // The paths that this process has reported.
  std::optional<UnixListener> door_;
  std::optional<Job> watcher_;
};

}  // namespace outgate
