#pragma once

#include "sandbox/forking_helper.hpp"
#include "service/live_session.hpp"

namespace outgate {

struct WorkerSettings {
  RuntimeConfig config;
  std::optional<std::string> user;
  bool is_metered = false;
  bool is_quiet = false;
};

// The helper that forks a worker for each session. Call it before any session's secret or a CA's key is read.
// Throws an Error.
std::unique_ptr<ForkingHelper> start_spawner(WorkerSettings settings);

}  // namespace outgate
