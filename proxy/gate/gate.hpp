// The one place where a verdict becomes a record, and a record becomes leave to dial.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "base/crypto.hpp"
#include "net/job.hpp"
#include "session/session.hpp"

namespace outgate {

class Gate;

// An allowed crossing that has yet to be recorded.
struct Grant {
  Destination destination;
  Route route;
  size_t head_bytes = 0;           // Those that the sandbox chose.
  std::vector<const Rule*> rules;  // Whose budgets it is charged to.
  uint64_t declared_length = 0;
  // Gives the rules and route under a new policy, if that allows it in the same way. Unset if no rule allowed
  // it.
  std::function<Decision(const PolicyPtr&)> reevaluate;
  std::function<Refusal(std::string_view)> check_body;  // Sees each piece before it leaves, if set.
};

// Proof that a crossing was allowed, and that the kernel has its record. Dialling takes nothing else, so no
// path reaches the network unchecked. Destroying it records the outcome, however the crossing ends.
class Permit : NonMovable, public boost::intrusive::list_base_hook<> {
 public:
  ~Permit();

  const Destination& destination() const { return grant_.destination; }
  const Policy& policy() const { return *policy_; }
  const Route& route() const { return grant_.route; }
  const Crossing& crossing() const { return crossing_; }
  Outcome& outcome() { return outcome_; }
  const Outcome& outcome() const { return outcome_; }
  Duration age() const { return steady_now() - started_; }

  // Set once the crossing may go on no longer. `on_revoked` is then notified.
  const Refusal& revocation() const { return revocation_; }
  Event* on_revoked = nullptr;
  // Called at that very moment, since a task that is about to send may run before one that is notified.
  std::function<void()> withdraw;

  // Called before the bytes are handed on, so the count is never less than what left. With a refusal, they
  // must not leave. A head that is sent again is counted once.
  [[nodiscard]] Refusal count_head();
  [[nodiscard]] Refusal count_body(std::string_view bytes);
  // Ends the crossing with a later refusal or a failure, and tells the user.
  void fail(const Refusal& refusal);
  // The same if there is a refusal; otherwise it ends with that result.
  void end(Result result, const Refusal& refusal);

 private:
  friend class Gate;
  Permit(Gate& gate, Grant&& grant, const Crossing& crossing);

  void revoke(const Refusal& why);

  Gate& gate_;
  PolicyPtr policy_;  // Which the passage points into.
  Refusal revocation_;
  Grant grant_;
  Crossing crossing_;
  Outcome outcome_;
  Instant started_ = steady_now();
  std::optional<Sha256> body_hash_;
  bool head_left_ = false;
  bool has_old_secret_ = false;
  Journal::Receipt receipt_;
};

class Gate : NonMovable {
 public:
  explicit Gate(Session& session);
  ~Gate() { session_.journal().on_batch = nullptr; }

  // Records a crossing, and gives its permit. There is none if the crossing holds a refusal, or gets one
  // because it is past a limit or the log cannot be written.
  Task<std::unique_ptr<Permit>> admit(Crossing& crossing, Grant grant);
  // Records a refused crossing. When this ends, the record is in the log if the log can take it.
  Task<> refuse(Crossing& crossing);

  // Each revokes the permits that no longer hold: under the session's new policy; for a credential that has a
  // new secret or none; or at all.
  void reevaluate_all(const std::function<bool(const Permit&)>& is_reachable);
  void revoke_users_of(const Vault::Entry& credential);
  void revoke_all(const Refusal& why);

  // Bytes by host, with those of crossings under way. Past a limit, further hosts count as one.
  struct Traffic {
    uint64_t sent = 0;
    uint64_t received = 0;
  };
  using TrafficByHost = std::unordered_map<std::string, Traffic>;
  TrafficByHost traffic() const;

  // Waits until no permit is left.
  Task<bool> until_idle();

 private:
  friend class Permit;
  Refusal charge(const Grant& grant);
  Task<> flush_each_turn();
  static void add_traffic(TrafficByHost& traffic, const Permit& permit);

  Session& session_;
  boost::intrusive::list<Permit> permits_;
  TrafficByHost traffic_;
  Event idle_;
  Event batch_opened_;
  Job flusher_;
};

Refusal internal_error();
Refusal replaced_credential();
Refusal withdrawn_address();

}  // namespace outgate
