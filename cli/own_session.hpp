#pragma once

#include "audit/log.hpp"
#include "cli/notices.hpp"
#include "cli/process.hpp"
#include "net/unix_socket.hpp"
#include "service/health.hpp"
#include "service/keeper.hpp"
#include "service/worker.hpp"
#include "service/worker_main.hpp"

namespace outgate {

// The session of a `run` or `attach` that has no daemon. It is served by a worker, which this process
// supervises.
class OwnSession : NonMovable {
 public:
  // Reads the secrets, forks the worker and the keepers, and only then reads a lasting CA's key and opens the
  // log. Call it before any thread or loop exists. Throws an Error.
  OwnSession(const SessionOptions& options, std::string name, const LoadedPolicy& loaded,
             const std::string& log_path, const WorkerSettings& settings, bool may_ask);

  const Vault& vault() const { return *parts_.vault; }
  const std::string& ca_pem() const { return ca_pem_; }
  std::vector<std::string> variables() const;

  class Running;

 private:
  SessionParts parts_;
  std::optional<Helper> process_;
  Keepers keepers_;
  std::vector<Envelope> lines_to_keepers_;
  std::optional<Authority> lasting_authority_;
  std::string ca_pem_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<TrustStore> roots_;
  std::string policy_file_;
  std::unique_ptr<UnixListener> control_;  // May be null.
};

// The same on the loop. Each task throws an Error that names the cause.
class OwnSession::Running : NonMovable {
 public:
  // `meter` may be null. Unless `quiet`, refusals and a summary are printed.
  Running(OwnSession& session, Meter* meter, bool quiet);

  // From now on it is told when the log cannot be written.
  void report_to(Health& health);

  // Writes the first record, and serves the fence.
  Task<> start(FenceSockets fence);
  // `flag` is the value of --publish. `open_inside` must outlive this object.
  Task<> publish(std::string flag, Fd listening, const OpenInside& open_inside);
  // follow_policy.cpp: takes each valid change of the policy's files, and tells `health` of any other. It
  // never ends.
  Task<> follow_policy(PolicyOptions options, LoadedPolicy loaded, Health& health);
  // After rotation. Says on stderr if it cannot.
  Task<> reopen_log();
  // Ends when the session has, in good order or not. If its worker dies, this writes the last record.
  Task<> until_ended();
  // Gives what is under way that long at most. until_ended() must be running.
  Task<> end(Duration drain);
  // Why it has ended, if its worker died.
  std::string_view cause() const { return worker_.cause(); }
  void print_summary();

 private:
  Task<> command(Envelope envelope);
  Task<Envelope> give_log();
  void note(std::string_view notice);
  // own_control.cpp: API v1, for this one session.
  Task<> serve_control();
  Task<LocalReply> route(LocalRequest& request);
  Task<LocalReply> ask(Envelope envelope, Duration timeout);
  Task<LocalReply> list();

  OwnSession& session_;
  Meter* meter_;
  std::optional<Notices> notices_;
  std::optional<Job> log_line_;
  std::optional<Job> signer_;
  std::string summary_;
  Worker worker_;
  std::optional<Job> control_;
};

}  // namespace outgate
