// The one place where a verdict becomes a record, and a record becomes leave to dial.
#pragma once

#include <memory>
#include <optional>

#include "base/crypto.hpp"
#include "net/job.hpp"
#include "session/session.hpp"

namespace outgate {

class Gate;

// An allowed crossing that has yet to be recorded.
struct Passage {
  Destination destination;
  Route route;
  size_t head_bytes = 0;           // Those that the sandbox chose.
  std::vector<const Rule*> rules;  // Whose budgets it is charged to.
  uint64_t declared_length = 0;
};

// Proof that a crossing was allowed, and that the kernel has its record. Dialling takes nothing else, so no
// path reaches the network unchecked. Destroying it records the outcome, however the crossing ends.
class Permit : Pinned {
 public:
  ~Permit();

  const Destination& destination() const { return passage_.destination; }
  const Route& route() const { return passage_.route; }
  const Crossing& crossing() const { return crossing_; }
  Outcome& outcome() { return outcome_; }
  Duration age() const { return steady_now() - started_; }

  // Called before the bytes are handed on, so the count is never less than what left. With a refusal, they
  // must not leave.
  [[nodiscard]] Refusal count_head();
  [[nodiscard]] Refusal count_body(std::string_view bytes);
  // Ends the crossing with a later refusal or a failure, and tells the user.
  void fail(const Refusal& refusal);
  // The same if there is a refusal; otherwise it ends with that result.
  void end(Result result, const Refusal& refusal);

 private:
  friend class Gate;
  Permit(Gate& gate, Passage passage, Crossing crossing);

  Gate& gate_;
  Passage passage_;
  Crossing crossing_;
  Outcome outcome_;
  Instant started_ = steady_now();
  std::optional<Sha256> body_hash_;
  bool head_left_ = false;
  bool is_recorded_ = true;
};

class Gate : Pinned {
 public:
  explicit Gate(Session& session);
  ~Gate() { session_.journal().on_batch = nullptr; }

  // Records an allowed crossing, and gives its permit. If it is past a limit, or the log cannot be
  // written, there is none,
  // and the crossing holds the refusal.
  Task<std::unique_ptr<Permit>> admit(Crossing& crossing, Passage passage);
  // Records a refused crossing. When this ends, the record is in the log if the log can take it.
  Task<> refuse(Crossing& crossing);

  // Waits until no permit is left.
  Task<bool> until_idle();

 private:
  friend class Permit;
  Refusal charge(const Passage& passage);
  Task<> flush_each_turn();

  Session& session_;
  size_t permits_ = 0;
  Event idle_;
  Event batch_opened_;
  Job flusher_;
};

}  // namespace outgate
