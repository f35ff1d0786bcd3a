// Who is behind a request, as far as is known.
#pragma once

#include <string>
#include <vector>

#include "policy/accounts.hpp"
#include "policy/package.hpp"

namespace outgate {

class Policy;

// What one verifier said of one token.
struct Proof {
  enum class State { proved, disproved, unavailable, over_limit };
  std::string verifier;
  State state = State::disproved;
  std::string account;
  std::string digest;  // Of the verifier's settings at the time.

  bool operator==(const Proof&) const = default;
};

// One credential of a request. It holds only names, so it can outlive a policy.
struct Principal {
  std::string credential;  // Set if it is the session's, by placeholder or real value.
  std::vector<Proof> proofs;
  // It stands for the request that earned a cookie, a signed URL or a token. No secret travels for it, and
  // nothing more can be proved of it.
  bool inherited = false;

  // An account that is taken as proved by its verifier, and by no other.
  static Principal of_account(const Policy& policy, const VerifierSpec& verifier, std::string_view account);

  bool operator==(const Principal&) const = default;
  // Drops what this policy does not vouch for.
  void restrict_to(const Policy& policy);
  bool is_stranger() const;
};

struct Principals {
  std::vector<Principal> all;          // With none, it is anonymous.
  bool has_stray_placeholder = false;  // One stands where a server may take its secret for data.
  bool has_too_many = false;           // More than can be judged.
  // If this very URL was handed out in a reply: the places of the rules that allowed that reply.
  std::vector<std::string> sent_here_by;
  std::optional<PackageRedirect> redirected;  // The same, for a download.
};

}  // namespace outgate
