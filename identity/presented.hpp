#pragma once

#include <string>
#include <vector>

#include "audit/record.hpp"
#include "identity/slots.hpp"
#include "policy/verdict.hpp"
#include "session/vault.hpp"

namespace outgate {

// The credentials that one request presents: whose they are, and what must change before it leaves.
class Presented {
 public:
  Presented(const Request& request, const Destination& destination, const Policy& policy, const Vault& vault);

  // A cookie that is not the session's does not count here: it is dropped, not refused.
  const Caller& caller() const { return caller_; }
  // For the record. `keep_cookies` says whether cookies that are not the session's will leave.
  Identity identity(bool keep_cookies) const;

  // Swaps each placeholder for its secret, and drops cookies. Only for a request that has been allowed, which
  // shows that each credential is bound to the destination and that it will travel over verified TLS.
  // Gives the number of bytes in the head that the sandbox chose: the target, and each field's name and
  // value.
  size_t apply(Request& request, bool keep_cookies) const;

 private:
  struct Swap {
    Slot slot;
    Secret replacement;
  };

  const Vault::Entry* recognise(std::string_view token) const;
  void classify(const Slot& slot);
  void classify_own(const Slot& slot, const Vault::Entry& entry);
  bool classify_basic(const Slot& slot);
  void add_own(const Vault::Entry& entry);
  void add_foreign(std::string_view token);
  void drop_cookies(Request& request) const;

  const Destination& destination_;
  const Policy& policy_;
  const Vault& vault_;
  Caller caller_;
  std::vector<Swap> swaps_;
  std::string foreign_token_;
  std::string foreign_cookie_;
  bool has_cookies_ = false;
};

}  // namespace outgate
