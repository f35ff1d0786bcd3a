#pragma once

#include "http/filtered_peer.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/pipeline/authorizer.hpp"
#include "proxy/pipeline/message_authorizer.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace outgate {

// An HTTP request of the sandbox's.
class RequestFlow final : public Flow {
 public:
  // Serves a decision that has downloads. True if an origin may have been contacted.
  using Rebuild = Task<bool> (*)(Context&, const Policy&, Client&, const Destination&, const Request&,
                                 std::vector<Download>, Crossing&);

  RequestFlow(Context& context, Client& client, const Destination& destination, Request& request,
              Crossing& crossing, Rebuild rebuild)
      : Flow(context, destination, crossing),
        client_(client),
        request_(request),
        rebuild_(rebuild),
        authorizer_(context.session, context.verifiers, context.inquiries, client, destination, request),
        scope_{context.session, destination, request} {}

  // Records the outcome. True if some of the request may have left.
  bool finish() { return contacted_ || (permit_ && std::exchange(permit_, {})->outcome().sent > 0); }
  Authorizer& authorizer() { return authorizer_; }

 private:
  Task<Decision> authorize() override;
  Task<Question> make_question(Decision& decision) override;
  Client* waiting_client() override { return &client_; }
  Task<> rebuild(Decision& decision) override;
  Refusal inject(const Decision& decision, Grant& grant) override;
  Task<Refusal> relay(Permit& permit) override;
  Task<> make_tokens_fresh(Decision& decision);
  Task<> search_for_secrets(Decision& decision);
  void apply_search(Decision& decision);
  void add_filters(const Decision& decision, Substitutions encodings);
  Decision reevaluate(const PolicyPtr& policy);

  Client& client_;
  Request& request_;
  Rebuild rebuild_;
  Authorizer authorizer_;
  std::string added_;  // The credential that Outgate added, if any.
  std::unique_ptr<BodyFilter> signer_;
  std::unique_ptr<SecretSearch> search_;
  std::unique_ptr<FilteredPeer> searched_;  // The body, if it is searched as it streams.
  std::optional<FilteredPeer> body_;
  std::unique_ptr<MessageAuthorizer> socket_;  // If it opens a WebSocket whose messages are judged.
  ReplyScope scope_;
  FilterChain filters_;
  bool body_is_spent_ = false;  // Once it has been sent, a change of policy can be judged without it.
  bool is_anonymised_ = false;
  bool is_trimmed_ = false;
  bool is_scrubbed_ = false;
  bool contacted_ = false;
};

}  // namespace outgate
