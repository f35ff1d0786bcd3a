#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/reason.hpp"
#include "policy/package.hpp"
#include "policy/route.hpp"

namespace outgate {

class Condition;
struct CredentialSpec;
struct VerifierSpec;

enum class Tunnel { none, tls, tcp };

// How much of a request's body a decision must see.
enum class Wants { nothing, start, body };

// What a policy, or one condition of a rule, says of a crossing: allow, deny, or that it needs something
// first.
struct Decision {
  Refusal refusal;
  // The rules that allow it; or the deny rule, or the allow rules that matched all but who acts.
  std::vector<const Rule*> rules;
  Route route;
  bool unlisted = false;      // Refused only for want of a rule that is about this request.
  bool gets_address = false;  // A refused name, for which the stub still answers so that the proxy can.

  // The needs. Until it has the body or the verifier's word, it is refused.
  Wants wants = Wants::nothing;
  struct Need {
    size_t principal;
    const VerifierSpec* verifier;
  };
  std::optional<Need> need;
  std::vector<Download> downloads;  // It is rebuilt as one of these, if the registry's metadata agrees.

  const Rule* asks = nullptr;       // It leaves only once someone has approved it.
  std::vector<const Rule*> asking;  // The ask rules with conditions for this endpoint, held or not.

  bool is_unnamed = false;  // `operation` does not say all that it does.

  const CredentialSpec* adds = nullptr;  // Outgate sends this, and none of the client's own.
  std::string operation;                 // What it was taken for, for the record.
  std::optional<PackageNote> package;    // Likewise.
  bool is_read = false;                  // Whatever its method, and no credential can hide in it.
  bool admits_anyone = false;
  bool depends_on_method = false;   // A POST whose verdict could change if its body named another method.
  std::vector<const Rule*> guards;  // The rules with conditions, if no other could allow it without them.
  std::shared_ptr<const Condition>
      reader;  // That wants only the start of the body, and says where that ends.

  // For conditions: an operation that the rule refuses, and a request that is none of the rule's business.
  static Decision refused(std::string detail, std::string remedy = "") {
    return {{Reason::operation_not_allowed, std::move(detail), std::move(remedy)}};
  }
  static Decision unknown(std::string detail) {
    return {.refusal = {Reason::request_not_allowed, std::move(detail)}, .unlisted = true};
  }

  bool allowed() const { return !refusal; }
  bool is_observed() const;
  bool is_opened_by_asking() const;  // No allow rule has a part in it.
  Tunnel tunnel() const;             // Rules that overlap agree on this.
};

}  // namespace outgate
