#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "policy/evaluate/evaluate.hpp"
#include "session/budgets.hpp"
#include "session/denials.hpp"
#include "session/issued.hpp"
#include "session/journal.hpp"
#include "session/vault.hpp"

namespace outgate {

// A change that could give access was not made, because it could not be recorded.
class Unrecorded : public Error {
 public:
  using Error::Error;
};

// One sandbox's state. It belongs to one thread, and shares nothing with other sessions but a log.
class Session : NonMovable {
 public:
  struct Totals {
    uint64_t allowed = 0;  // Requests and connections; lookups stay inside.
    uint64_t sent = 0;
    uint64_t received = 0;

    void add(const Outcome& outcome);
  };

  // Throws an Error if the name or a secret is not valid.
  Session(std::string name, const PolicyPtr& policy, const Secrets& secrets, std::shared_ptr<LogSink> log,
          std::string labels = "{}");
  // With a vault that was made for that policy.
  Session(std::string name, PolicyPtr policy, Vault vault, std::shared_ptr<LogSink> log, std::string labels);

  const std::string& name() const { return name_; }
  const PolicyPtr& policy() const { return policy_; }
  Duration idle() const { return policy_->limits.idle; }
  const Vault& vault() const { return vault_; }
  Vault& vault() { return vault_; }
  Budgets& budgets() { return budgets_; }
  const Budgets& budgets() const { return budgets_; }
  const Journal& journal() const { return journal_; }
  const Denials& denials() const { return denials_; }
  Issued& issued() { return issued_; }
  Journal& journal() { return journal_; }
  Denials& denials() { return denials_; }
  const Totals& totals() const { return totals_; }

  // What it runs and where, for its first record. Either may be empty.
  std::string command, folder;
  // Write the first and last record at once. start() throws an Error if it cannot.
  void start();
  void end();

  void record_event(std::string_view event, std::string_view credential = "");

  // Each throws an Error before it has changed anything. A credential that gets no secret keeps the one it
  // has; an empty value revokes it.
  void set_policy(PolicyPtr policy, const Secrets& secrets);
  // A secret that its source has replaced is taken up even if that cannot be recorded, since the old one is
  // dead.
  enum class ChangedBy { request, source };
  void set_secret(const std::string& name, const SecretValue& value, ChangedBy by);
  // It grows with each of those changes. A verdict that was begun before one must begin again.
  uint64_t changes() const { return changes_; }

  void suspend(Refusal why);
  void suspend_if_log_is_full();
  // `limits.denials` counts afresh, and so does `limits.audit` if it was reached.
  void resume();
  // Set while it is suspended. Nothing leaves then.
  const Refusal& suspension() const { return suspension_; }
  std::function<void()> on_suspend;

  // Tells the user of something else. It must hold no text of the sandbox's.
  void note(const std::string& line) const {
    if (on_note) on_note(line);
  }
  std::function<void(const std::string&)> on_note;

  // Tells the user of a refusal or failure, and counts it.
  void note_denial(const Crossing& crossing);
  // Takes secrets out of what the sandbox chose.
  void mask(Crossing& crossing) const;
  // Numbers the crossing, masks secrets in it, and adds it to the journal. Nothing may leave for it until the
  // receipt is committed. A suspended session refuses it here, whatever its verdict.
  Journal::Receipt record(Crossing& crossing);
  // With `must_follow` it is kept until the log takes it.
  void record(const Outcome& outcome, bool must_follow = false);
  // Past `limits.audit`, attempts are only counted. This writes one record for those in no tally yet.
  void record_tally();

 private:
  void record_before_change(std::string_view event, std::string_view credential = {});
  bool has_filled_log() const;

  std::string name_;
  PolicyPtr policy_;
  Vault vault_;
  Budgets budgets_;
  Issued issued_;
  Journal journal_;
  Denials denials_;
  Totals totals_;
  Refusal suspension_;
  uint64_t last_id_ = 0;
  uint64_t changes_ = 0;
  uint64_t forgiven_ = 0;
  uint64_t forgiven_bytes_ = 0;
  uint64_t tally_ = 0;
  CrossingKind tally_kind_ = CrossingKind::tunnel;
};

// Copies a verdict into its crossing.
void apply_decision(const Decision& decision, Crossing& crossing);

// Throws an Error unless the name is safe in a file name, a URL and a terminal.
void check_session_name(std::string_view name);
std::string generate_session_name();

}  // namespace outgate
