#pragma once

#include <optional>

#include "identity/request_credentials.hpp"
#include "policy/evaluate/method_field.hpp"
#include "policy/operations/git_push.hpp"
#include "http/filtered_peer.hpp"
#include "proxy/pipeline/held_body.hpp"
#include "proxy/pipeline/message_authorizer.hpp"
#include "proxy/filters/reply_watch.hpp"

namespace outgate {

// Judges one request, getting whatever the verdict still needs: its body, or a verifier's word. If it is
// allowed, it is made ready to leave, and this object holds what relaying it takes.
class Judgement final : Pinned, public Judge {
 public:
  Judgement(Context& context, Client& client, const Destination& destination, Request& request)
      : context_(context),

        client_(client),
        destination_(destination),
        request_(request),
        held_(context) {}

  // The crossing gets the verdict either way.
  Task<std::optional<Passage>> reach(Crossing& crossing);

  Verdict judge_again(const PolicyPtr& policy) override;
  const Policy& policy() const { return *policy_; }

  // A download has no passage yet: `packages` rules allow it in these ways, if their registries agree.
  std::vector<Download> downloads;
  // Set if it is a git push whose ref updates have been read.
  std::optional<Push> push;

  // Only after it has been allowed.
  Peer& body() { return *body_; }
  ReplyWatch& watch() { return *watch_; }
  // Null unless it opens a WebSocket whose messages are judged.
  JudgedSocket* socket() { return socket_.get(); }

 private:
  bool is_outdated() const { return changes_ != context_.session.changes(); }
  Task<std::optional<Passage>> try_to_reach(Crossing& crossing);
  Task<Refusal> read_for_credentials(bool is_hashed);
  Verdict judge(Presented& presented);
  Task<> settle(Presented& presented, Verdict& verdict);
  MethodFieldScanner method_scanner();
  Task<Refusal> check_method_field();
  std::optional<Passage> prepare(const Presented& presented, Verdict& verdict, Crossing& crossing);

  Context& context_;
  PolicyPtr policy_;
  uint64_t changes_ = 0;
  Caller caller_;
  std::optional<MethodFieldScanner> scanner_;  // Of a body that streams.
  std::string added_;                          // The credential that Outgate added, if any.
  Client& client_;
  const Destination& destination_;
  Request& request_;
  HeldBody held_;
  std::optional<FilteredPeer> body_;
  std::optional<ReplyWatch> watch_;
  std::unique_ptr<JudgedSocket> socket_;
};

}  // namespace outgate
