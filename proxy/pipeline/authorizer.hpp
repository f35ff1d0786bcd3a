#pragma once

#include <optional>

#include "identity/inquiries.hpp"
#include "identity/request_credentials.hpp"
#include "identity/verifiers.hpp"
#include "policy/evaluate/method_field.hpp"
#include "proxy/pipeline/held_body.hpp"

namespace outgate {

// Gets the decision on one request, and supplies what that needs: the body, a verifier's word, or the answer
// to an inquiry.
class Authorizer final : Facts, NonMovable {
 public:
  Authorizer(Session& session, Verifiers& verifiers, Inquiries& inquiries, Client& client,
             const Destination& destination, Request& request)
      : session_(session),
        verifiers_(verifiers),
        inquiries_(inquiries),
        destination_(destination),
        request_(request),
        held_(session, client, request, *this) {}

  // If the policy or a secret changes while this waits, it starts again. The decision points into policy().
  Task<> authorize(Decision& decision);
  // The same for a request that is under way. Nothing is supplied, so a need is a refusal.
  Decision reevaluate(const PolicyPtr& policy);

  // These follow authorize().
  const Policy& policy() const { return *policy_; }
  const RequestCredentials& credentials() const { return *credentials_; }
  HeldBody& held() { return held_; }
  bool has_searched_body() const { return has_searched_body_; }
  bool lacks_answer() const;
  // The condition for which the start of the body has been read, if any.
  const Condition* reader() const { return reader_.get(); }
  // Set if the body must still be searched for a method as it streams.
  std::optional<MethodFieldScanner> scanner;
  MethodFieldScanner make_scanner();

 private:
  const std::string* answer_to(const std::string& inquiry) override;
  bool was_given(std::string_view id) override { return session_.issued().was_given(id); }

  bool is_outdated() const { return changes_ != session_.changes(); }
  Task<> try_to_authorize(Decision& decision);
  Task<Refusal> read_for_credentials(bool is_hashed);
  Decision evaluate() {
    return evaluate_request(*policy_, destination_, request_, credentials_->who(), held_.body());
  }
  Task<> supply(Decision& decision);
  Task<Refusal> inquire(const Decision& decision);
  Task<Refusal> check_method_field();

  Session& session_;
  Verifiers& verifiers_;
  Inquiries& inquiries_;
  std::vector<std::pair<std::string, std::string>> answers_;  // By the key of each inquiry.
  const Destination& destination_;
  Request& request_;
  HeldBody held_;
  PolicyPtr policy_;
  uint64_t changes_ = 0;
  bool has_searched_body_ = false;  // For credentials.
  std::optional<RequestCredentials> credentials_;
  std::shared_ptr<const Condition> reader_;
};

}  // namespace outgate
