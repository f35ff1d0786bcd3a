#pragma once

#include <memory>
#include <string>

#include "base/file.hpp"
#include "net/task.hpp"
#include "service/health.hpp"
#include "session/meter.hpp"

namespace outgate {

// Prometheus metrics for all of a process's sessions. Every label's value is one of Outgate's own words.
class Metrics : public Meter {
 public:
  static std::unique_ptr<Metrics> make();

  virtual std::string text(size_t faults) const = 0;
};

// Serves /metrics and /healthz for as long as the task runs.
Task<> serve_metrics(Fd listening, const Metrics& metrics, const Health& health);

}  // namespace outgate
