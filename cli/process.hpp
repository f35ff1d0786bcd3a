// What the subcommands that carry traffic do alike.
#pragma once

#include <memory>

#include "cli/options.hpp"
#include "net/job.hpp"
#include "service/logs.hpp"
#include "service/metrics.hpp"

namespace outgate {

// Before any secret is read: no core dump, and no reading of this process by the user's others.
void keep_secrets_in();
// After any fork of a command, which keeps the limits that it would have had.
void prepare_for_traffic();

// Call it before any thread exists.
void block_stop_signals();
// Until SIGTERM or SIGINT. SIGHUP runs `reopen_logs`, which must outlive the task.
Task<> until_told_to_stop(const std::function<Task<>()>& reopen_logs);

// The metrics of --metrics, if that was given.
class MetricsServer {
 public:
  explicit MetricsServer(const std::optional<std::string>& address);

  Meter* meter() const { return metrics_.get(); }
  Health& health() { return health_; }
  Task<> serve();

 private:
  Health health_;
  std::unique_ptr<Metrics> metrics_;
  Fd listening_;
};

// Writes what --env-file and --ca-out ask for.
void write_runtime_files(const RuntimeFiles& files, std::vector<std::string> variables,
                         std::string_view ca_pem);

}  // namespace outgate
