#pragma once

#include <optional>

#include "http/filtered_peer.hpp"
#include "identity/request_credentials.hpp"
#include "policy/evaluate/method_field.hpp"
#include "policy/operations/git_push.hpp"
#include "proxy/filters/reply_watch.hpp"
#include "proxy/pipeline/held_body.hpp"
#include "proxy/pipeline/message_authorizer.hpp"

namespace outgate {

// Judges one request, getting whatever the verdict still needs: its body, or a verifier's word. If it is
// allowed, it is made ready to leave, and this object holds what relaying it takes.
class Judgement final : NonMovable, public Authorizer {
 public:
  Judgement(Context& context, Client& client, const Destination& destination, Request& request)
      : context_(context),

        client_(client),
        destination_(destination),
        request_(request),
        held_(context) {}

  // The crossing gets the verdict either way.
  Task<std::optional<Grant>> reach(Crossing& crossing);

  Decision reevaluate(const PolicyPtr& policy) override;
  const Policy& policy() const { return *policy_; }

  // A download has no passage yet: `packages` rules allow it in these ways, if their registries agree.
  std::vector<Download> downloads;
  // Set if it is a git push whose ref updates have been read.
  std::optional<Push> push;

  // Only after it has been allowed.
  Peer& body() { return *body_; }
  ReplyWatch& watch() { return *watch_; }
  // Null unless it opens a WebSocket whose messages are judged.
  MessageAuthorizer* socket() { return socket_.get(); }

 private:
  bool is_outdated() const { return changes_ != context_.session.changes(); }
  Task<std::optional<Grant>> try_to_reach(Crossing& crossing);
  Task<Refusal> read_for_credentials(bool is_hashed);
  Decision evaluate(RequestCredentials& credentials);
  Task<> settle(RequestCredentials& credentials, Decision& decision);
  MethodFieldScanner method_scanner();
  Task<Refusal> check_method_field();
  std::optional<Grant> prepare(const RequestCredentials& credentials, Decision& decision, Crossing& crossing);

  Context& context_;
  PolicyPtr policy_;
  uint64_t changes_ = 0;
  Principals who_;
  std::optional<MethodFieldScanner> scanner_;  // Of a body that streams.
  std::string added_;                          // The credential that Outgate added, if any.
  Client& client_;
  const Destination& destination_;
  Request& request_;
  HeldBody held_;
  std::optional<FilteredPeer> body_;
  std::optional<ReplyWatch> watch_;
  std::unique_ptr<MessageAuthorizer> socket_;
};

}  // namespace outgate
