#pragma once

#include "http/peer.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/packages/catalog.hpp"
#include "proxy/pipeline/buffered_client.hpp"
#include "proxy/pipeline/context.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace outgate {

// One request to a registry, for the sandbox or for Outgate itself, from its verdict to its outcome.
class RegistryCall final : public Flow {
 public:
  // `asked` is the client's request, or stands for one. `url` must outlive this.
  RegistryCall(Context& context, const Policy& policy, const Download& download, const Url& url,
               const Request& asked, Crossing& crossing);

  ~RegistryCall() override;

  Request& request() { return request_; }
  const Url& url() const { return url_; }
  // Others that allow it too, and are charged.
  void add_rule(const Rule* rule) { also_.push_back(rule); }
  // For a request whose every part the registry or the policy chose.
  void count_as_no_miss() { may_miss_ = false; }
  bool may_miss() const { return may_miss_; }
  void note_found() { claim_.note_found(); }

  // Each leaves a refusal or a failure in the crossing, unless `client` has had some of a reply.
  Task<> relay_to(Client& client);
  // Decodes the reply into `text`. Its status is zero if there was none.
  Task<Response> collect(HeldBytes& text, HeldBytes& encoded, Client* waiting);
  // The same for a short reply.
  Task<LookupReply> ask();

  // Ends an allowed call with a later refusal.
  void refuse(const Refusal& refusal);

 private:
  Task<Decision> authorize() override;
  Task<Refusal> supply();
  Refusal inject(const Decision& decision, Grant& grant) override;
  Task<Refusal> relay(Permit& permit) override;
  Decision evaluate(const Policy& policy, const Rule& rule, std::string_view credential) const;
  Decision reevaluate(const PolicyPtr& policy);

  const Policy& policy_;
  const Download& download_;
  const Url& url_;
  Request request_;
  Client* client_ = nullptr;
  std::vector<const Rule*> also_;
  Misses::Claim claim_;
  bool may_miss_ = true;
  std::optional<bool> is_scrubbed_;  // Once that is settled.
  std::string added_;                // The credential that Outgate adds, if any.
  Secret token_;                     // The registry's own, which is sent instead.
  ReplyScope scope_{context_.session, destination_, request_};
  FilterChain filters_;
};

// An OCI registry's tokens. Outgate asks for them itself, to pull one repository, and the sandbox never has
// one.
struct RegistryToken {
  Secret text;  // Empty if the registry wants none.
  Refusal refusal;
};

Task<RegistryToken> registry_token(Context& context, const Policy& policy, const Download& download);

// Serves a request that `packages` rules allow, as far as the policy alone can tell. If the client has yet to
// be answered, the crossing holds the refusal. True if the registry may have been contacted for it.
Task<bool> serve_download(Context& context, const Policy& policy, Client& client,
                          const Destination& destination, const Request& asked,
                          std::vector<Download> downloads, Crossing& crossing);

}  // namespace outgate
