#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/http.hpp"
#include "base/json.hpp"
#include "base/reason.hpp"
#include "policy/package.hpp"
#include "policy/route.hpp"

namespace outgate {

class Condition;
struct CredentialSpec;
struct VerifierSpec;

enum class Tunnel { none, tls, tcp };

// What a decision must see: the start of a request's body, all of it, or also the answer to an inquiry.
enum class Wants { nothing, start, body, answer };

// A question to a request's own destination, under the same credential, such as whose an id is.
struct Inquiry {
  std::string target;
  std::string json;         // Its body, if it is a POST.
  size_t chosen_bytes = 0;  // Of those two, by the sandbox.
  // The few words that count in a successful reply. Empty if it does not say.
  std::string (*read)(const Json& reply) = nullptr;

  std::string key() const { return target + ' ' + json; }
};

// Something that a request does besides, as a copy reads its source. It must be allowed as if it were sent.
struct Implied {
  std::string method;
  size_t host_start = 0;  // It goes to the request's host, less this many bytes at the front.
  std::string target;
};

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
  std::shared_ptr<const Inquiry> inquiry;  // With Wants::answer.
  std::vector<Implied> implied;
  std::vector<Download> downloads;  // It is rebuilt as one of these, if the registry's metadata agrees.

  const Rule* asks = nullptr;       // It leaves only once someone has approved it.
  std::vector<const Rule*> asking;  // The ask rules with conditions for this endpoint, held or not.

  bool is_unnamed = false;  // `operation` does not say all that it does.
  bool keeps_body = false;  // A deny or ask rule reads it, and will again if the policy changes.

  const CredentialSpec* adds = nullptr;  // Outgate sends this, and none of the client's own.
  bool is_anonymised = false;            // It leaves with no credential at all.
  std::string operation;                 // What it was taken for, for the record.
  std::string receiver;                  // Likewise, in whose hands it lands.
  std::optional<PackageNote> package;    // Likewise.
  bool is_read = false;                  // Whatever its method, and no credential can hide in it.
  bool admits_anyone = false;
  bool depends_on_method = false;   // A POST whose verdict could change if its body named another method.
  std::vector<const Rule*> guards;  // The rules with conditions, if no other could allow it without them.
  std::shared_ptr<const Condition>
      reader;  // That wants only the start of the body, and says where that ends.

  std::function<void(const Json&)> trims_reply;  // Takes out of the reply what the sandbox may not read.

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
