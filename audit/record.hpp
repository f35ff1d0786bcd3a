// The records of the audit log, format 1. docs/audit.md describes each field.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/host_name.hpp"
#include "base/reason.hpp"
#include "policy/package.hpp"

namespace outgate {

enum class CrossingKind { dns, http, tunnel, packet, inbound, lookup };
inline constexpr auto kCrossingKinds =
    std::to_array<std::string_view>({"dns", "http", "tunnel", "packet", "inbound", "lookup"});

struct Identity {
  enum class Kind { anonymous, credential, account, foreign };
  Kind kind = Kind::anonymous;
  std::string name;
  std::string fingerprint;
  std::string account;
};

// What `scan` found.
struct FoundSecrets {
  std::vector<std::string> kinds;
  std::string_view part;  // Where the first was: `target`, `header` or `body`.
};

// Who settled a held crossing, and for how long.
struct Approval {
  std::string id;
  std::string by;  // `uid:NUMBER`, `decider` or `timeout`.
  bool is_for_session = false;
};

// The detail of a tally: a record that stands for many attempts of any kind.
inline constexpr std::string_view kOnlyCounted = "attempts past `limits.audit`, which are only counted";

// One attempt. Fields that are empty or zero are not written.
struct Crossing {
  CrossingKind kind = CrossingKind::http;
  uint64_t id = 0;
  Refusal refusal;
  std::vector<std::string> rules;
  Scheme scheme = Scheme::opaque;
  std::string host;
  uint16_t port = 0;
  std::string method;
  std::string path;
  std::string qtype;
  std::string protocol;
  std::optional<Identity> identity;
  std::string operation;
  std::string receiver;
  std::optional<PackageNote> package;
  uint64_t count = 1;
  bool routine = false;
  bool observed = false;
  bool unlisted = false;  // Not written. It was refused only for want of a rule, so one can be suggested.
  std::optional<Approval> approval;
  FoundSecrets secrets;

  void aim_at(const Destination& destination);
  // Nothing if a log's host is not one.
  std::optional<Destination> destination() const;
  bool gets_outcome() const { return !refusal && kind != CrossingKind::dns && kind != CrossingKind::packet; }
  bool is_tally() const { return refusal.detail == kOnlyCounted; }
  bool is_write() const {
    return kind == CrossingKind::http && method != "GET" && method != "HEAD" && method != "OPTIONS";
  }
};

enum class Result {
  complete,
  refused,      // By Outgate, after the first verdict.
  failed,       // At the origin or on the way there.
  cancelled,    // By the client.
  interrupted,  // By the end of the session.
};

struct Outcome {
  uint64_t id = 0;
  Result result = Result::interrupted;
  Reason reason = Reason::none;
  int status = 0;
  std::optional<Address> address;
  uint64_t sent = 0;
  uint64_t body_sent = 0;
  std::string body_sha256;
  uint64_t received = 0;
  Duration elapsed{};
  FoundSecrets secrets;
};

struct SessionEvent {
  std::string_view event;
  uint64_t lost = 0;
  std::string_view credential;
  std::string_view cause;  // Of an end that nobody asked for.
  std::string_view command;
  std::string_view folder;
};

// A crossing that is held. Its record is of type `approval`.
struct QuestionRecord {
  std::string_view id;
  const Crossing& crossing;
  uint64_t body_bytes = 0;
  std::string_view body_sha256;
};

struct AnswerRecord {
  Approval approval;
  bool allows = false;
};

// What every record says about where it comes from.
struct RecordContext {
  WallTime time;
  std::string_view session;
  std::string_view policy_sha256;
  std::string_view labels = "{}";
  std::string_view scan;  // What the policy does about secrets, if it looks for them.
};

// As records spell them.
std::string_view name_of(CrossingKind kind);
std::string_view name_of(Identity::Kind kind);
std::string_view name_of(Result result);

// Each appends one line: the record's own members, to which the log adds its place in the chain.
void append_record(std::string& out, const RecordContext& context, const Crossing& crossing);
void append_record(std::string& out, const RecordContext& context, const Outcome& outcome);
void append_record(std::string& out, const RecordContext& context, const SessionEvent& event);
void append_record(std::string& out, const RecordContext& context, const QuestionRecord& question);
void append_record(std::string& out, const RecordContext& context, const AnswerRecord& answer);
// That of a checkpoint, less its signature, which covers the log's own additions too. `first` is the number
// of the first record that it vouches for.
void append_checkpoint(std::string& out, const RecordContext& context, uint64_t first, std::string_view key);

}  // namespace outgate
