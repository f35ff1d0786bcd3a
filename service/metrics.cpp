#include "service/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <array>

#include "service/local_http.hpp"

namespace outgate {
namespace {

using prometheus::Counter;
using Family = prometheus::Family<Counter>;

constexpr size_t kReasons = static_cast<size_t>(kLastReason) + 1;

// Finding a counter by its labels takes a lock, so each is found once.
template <size_t Rows>
class CounterTable {
 public:
  explicit CounterTable(Family& family) : family_(family) {}

  template <typename Labels>
  Counter& at(size_t row, Reason reason, Labels labels) {
    Counter*& slot = slots_.at(row * kReasons + static_cast<size_t>(reason));
    if (slot == nullptr) slot = &family_.Add(labels());
    return *slot;
  }

 private:
  Family& family_;
  std::array<Counter*, Rows * kReasons> slots_{};
};

class Prometheus final : public Metrics {
 public:
  std::string text(size_t faults) const override {
    faults_.Set(static_cast<double>(faults));
    return prometheus::TextSerializer().Serialize(registry_.Collect());
  }

  void count(const Crossing& crossing) override {
    const Reason reason = crossing.refusal.reason;
    const auto labels = [&] {
      return prometheus::Labels{{"kind", std::string(name_of(crossing.kind))},
                                {"verdict", crossing.refusal ? "deny" : "allow"},
                                {"reason", std::string(describe(reason).code)}};
    };
    crossings_.at(static_cast<size_t>(crossing.kind), reason, labels)
        .Increment(static_cast<double>(crossing.count));
    if (crossing.kind == CrossingKind::lookup) lookups_.Increment();
  }
  void count(const Outcome& outcome) override {
    const auto labels = [&] {
      return prometheus::Labels{{"result", std::string(name_of(outcome.result))},
                                {"reason", std::string(describe(outcome.reason).code)}};
    };
    outcomes_.at(static_cast<size_t>(outcome.result), outcome.reason, labels).Increment();
    sent_.Increment(static_cast<double>(outcome.sent));
    received_.Increment(static_cast<double>(outcome.received));
    seconds_.Observe(std::chrono::duration<double>(outcome.elapsed).count());
  }
  void count_sessions(int change) override { sessions_.Increment(change); }
  void count_lost(uint64_t records) override { lost_.Increment(static_cast<double>(records)); }

 private:
  Family& family(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
  }

  prometheus::Gauge& gauge(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add({});
  }

  prometheus::Registry registry_;
  CounterTable<static_cast<size_t>(CrossingKind::lookup) + 1> crossings_{
      family("outgate_crossings_total", "Attempted crossings.")};
  CounterTable<static_cast<size_t>(Result::interrupted) + 1> outcomes_{
      family("outgate_outcomes_total", "Allowed crossings that have ended.")};
  Counter& sent_ = family("outgate_sent_bytes_total", "Bytes that left sandboxes.").Add({});
  Counter& received_ = family("outgate_received_bytes_total", "Bytes that came in.").Add({});
  Counter& lookups_ =
      family("outgate_lookups_total", "Outgate's own requests to verifiers and registries.").Add({});
  Counter& lost_ = family("outgate_audit_failures_total", "Records that could not be written.").Add({});
  prometheus::Gauge& sessions_ = gauge("outgate_sessions", "Sessions that have not ended.");
  prometheus::Gauge& faults_ =
      gauge("outgate_faults", "Parts of the daemon that do not work; /healthz names them.");
  prometheus::Histogram& seconds_ =
      prometheus::BuildHistogram()
          .Name("outgate_crossing_duration_seconds")
          .Help("From an allowed crossing's verdict to its end.")
          .Register(registry_)
          .Add({}, prometheus::Histogram::BucketBoundaries{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300});
};

Task<LocalReply> answer(const Metrics& metrics, const Health& health, LocalRequest request) {
  const std::string_view path = request.head.path();
  if (path == "/metrics")
    co_return LocalReply{200, metrics.text(health.count()), "text/plain; version=0.0.4"};
  if (path != "/healthz")
    co_return LocalReply::error(404, "not_found", "there is only /metrics and /healthz");
  const std::string faults = health.text();
  co_return LocalReply{faults.empty() ? 200 : 503, faults.empty() ? "ok\n" : faults, "text/plain"};
}

}  // namespace

std::unique_ptr<Metrics> Metrics::make() { return std::make_unique<Prometheus>(); }

Task<> serve_metrics(Fd listening, const Metrics& metrics, const Health& health) {
  return serve_local(std::move(listening),
                     {.largest_body = 0, .answer = [&metrics, &health](LocalRequest request) {
                        return answer(metrics, health, std::move(request));
                      }});
}

}  // namespace outgate
