// The interface of a kind of rule, such as `git`, `service` or `where`. A kind is one module that defines a
// RuleKind and a Condition, and one line in load/kinds.cpp. CONTRIBUTING.md has an example.
#pragma once

#include <span>

#include "policy/body.hpp"
#include "policy/catalog/service.hpp"
#include "policy/decision.hpp"
#include "policy/match/path_readings.hpp"
#include "policy/principal.hpp"

namespace outgate {

class Node;

inline constexpr size_t kMaxOperationNameLength = 1024;

struct RuleKind {
  std::string_view key;  // In a policy.
  // Reads a rule that has the key, and adds a Condition to it. Throws an Error that names the cause.
  void (*read)(const Node& node, Rule& rule);
  // A kind that chooses its own hosts and paths lists every key that its rules take, separated by spaces. Any
  // other kind adds its condition to an ordinary rule with a `host`.
  std::string_view own_keys;
  void (*read_short)(std::string_view text, Rule& rule) = nullptr;  // For `KEY:TEXT`, if it has such a form.
  size_t max_rules = SIZE_MAX;

  bool implies_credential = false;  // Outgate adds the host's one credential unasked.
  bool needs_credential = false;    // Unless `as` says otherwise, not even a read is anonymous.
  bool keeps_credential = false;    // On its hosts, a plain rule has a credential only if it names one.
  bool signs = false;               // Its `credential` may be one that signs.
  bool prefers_http1 = false;
  bool follows_writes = false;  // What its replies hand out on `redirects_to` may be a PUT or a POST.
  // For a kind that rebuilds requests. It is asked after all other rules, with its own rules for the
  // destination and what the others decided. Nothing leaves their decision standing.
  std::optional<Decision> (*take_over)(std::span<const Rule* const> own, const Decision& others,
                                       const Destination& destination, const Request& request,
                                       const Principals& who) = nullptr;
};

// The response filters that an allowed request needs besides the usual ones.
struct FilterPlan {
  std::vector<Glob> listed_tools;  // If there are any, MCP's lists show only these.
  bool notes_lfs_downloads = false;
  bool notes_lfs_uploads = false;
};

struct Content {
  std::string type;
  std::string body;
};

// What a rule demands of a request beyond its host, method, path and account.
class Condition {
 public:
  explicit Condition(const RuleKind& which) : kind(which) {}
  virtual ~Condition() = default;

  // Sets `refusal` to object, or `wants` to be asked again with the body; `body` is null until then.
  // `operation` names the request in its record. Only a kind with `own_keys` can allow a WebSocket, and
  // `body` is then each message in turn.
  virtual Decision evaluate(const Request& request, const Body* body) const = 0;

  // Whether a server could take the request for an operation that this reads, however it is spelt. If so, no
  // broader rule can allow it instead. An ordinary rule's `paths` have been compared already.
  virtual bool claims(const Request& request, const LoosePath& /*path*/) const {
    return request.framing.has_body || !request.upgrade.empty();
  }
  // For `check`: whether a rule for these methods and paths, where none stands for all, may meet such a
  // request.
  virtual bool may_claim(const Rule& own, const Rule& other) const;

  // For an ask or deny rule, of a request that another allows: whether any part of it could be what this
  // names.
  // `body` is null only if evaluate() refuses the request without it.
  virtual bool touches(const Request& request, const LoosePath& path, const Body* /*body*/) const {
    return claims(request, path);
  }
  // For an ask rule: all that the request does, whether or not this allows it. Nothing if that cannot be
  // read.
  virtual std::optional<std::string> name_operation(const Request& request, const Body* body) const {
    const Decision decision = evaluate(request, body);
    return decision.refusal && decision.operation.empty() ? std::nullopt : std::optional(decision.operation);
  }
  // For an ask rule: whether the request only leads up to the one about which there is something to ask.
  virtual bool is_preamble(const Request& /*request*/, const Body* /*body*/) const { return false; }

  // The rule of this kind, in the short form, that is for what a request to one of its hosts is about.
  virtual std::string rule_for(std::string_view /*path*/) const { return {}; }

  // Whether every body that satisfies `other` satisfies this. If that is true of itself, a body is freed once
  // it has been sent, and this is asked when the policy changes.
  virtual bool takes_bodies_of(const Condition& /*other*/) const { return false; }

  // With Wants::start: whether these first bytes are enough. `scanned` starts at zero and is this function's
  // to keep.
  virtual bool has_enough(std::string_view /*start*/, size_t& /*scanned*/) const { return false; }
  // With Wants::start: a refusal in the protocol's own form, sent with status 200. An empty body means none.
  virtual Content word_refusal(const Body& /*start*/, std::string_view /*why*/) const { return {}; }
  virtual void plan_filters(const Request& /*request*/, const Decision& /*decision*/,
                            FilterPlan& /*plan*/) const {}

  const RuleKind& kind;
  std::string_view service;        // Its name, for a model API.
  std::string_view login_advice;   // For a client that lacks the session's credential.
  std::string_view routine_hosts;  // That its clients try, and do without. Separated by spaces.
  std::span<const StandIn> stand_ins;
  std::string_view given_ids;  // JSON Pointers to the ids that its hosts' replies give. Separated by spaces.
};
using Conditions = std::vector<std::shared_ptr<const Condition>>;

// Every condition must hold. The first objection stands, and the needs add up.
Decision evaluate_conditions(const Conditions& conditions, const Request& request, const Body* body);
// The decision's `operation`, if it is final and that says all that the request does.
std::optional<std::string> whole_name(const Decision& decision);
// Adds what one condition or rule has found to what others have.
void add_findings(Decision& all, Decision&& one);

}  // namespace outgate
