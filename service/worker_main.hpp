// The processes that a supervisor starts: a worker for each session, and under a daemon one that writes logs.
#pragma once

#include "sandbox/forking_helper.hpp"
#include "service/hosted_session.hpp"

namespace outgate {

struct WorkerSettings {
  RuntimeConfig config;
  std::optional<std::string> user;
  bool is_metered = false;
  bool is_quiet = false;
  bool marks_sockets = false;
};

// The helper that forks a daemon's processes. Call it before any session's secret or a CA's key is read.
// Throws an Error.
std::unique_ptr<ForkingHelper> start_spawner(WorkerSettings settings);

// Makes this fork of `run` or `attach` the worker of their session, of which `parts` has all that is no file
// and no lasting key. Its channels come through `pipe`.
void become_worker(const WorkerSettings& settings, SessionParts& parts, const MessagePipe& pipe);

// The life of a worker. Once it is confined, it gets its channels for commands and to the clerk.
void serve_session(const WorkerSettings& settings, SessionParts parts,
                   const std::function<std::vector<Fd>()>& await_channels);
// The life of the writer of logs, which LogWriter holds.
void write_logs(Fd commands, Fd clerk);

}  // namespace outgate
