// The life of a crossing. Requests, tunnels, package downloads, Outgate's own lookups and inbound connections
// are each a Flow, and run() takes every one of them through the same steps.
#pragma once

#include "http/peer.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

class Flow : NonMovable {
 public:
  Flow(Context& context, const Destination& destination, Crossing& crossing)
      : context_(context), destination_(destination), crossing_(crossing) {
    crossing.aim_at(destination);
  }
  virtual ~Flow() = default;

  // Afterwards the crossing holds any refusal or failure of which the client has yet to be told.
  Task<> run();
  // Null unless it was allowed. The outcome is recorded when the flow is destroyed.
  Permit* permit() const { return permit_.get(); }

 protected:
  // Gets whatever the policy needs, and gives its last word.
  virtual Task<Decision> authorize() = 0;
  // For a decision that asks: what to ask. Sets the refusal if that cannot be said.
  virtual Task<Question> make_question(Decision& decision);
  virtual Client* waiting_client() { return nullptr; }
  // For a decision with downloads: runs a flow of its own for the new request.
  virtual Task<> rebuild(Decision& /*decision*/) { co_return; }
  // Makes an allowed crossing ready to leave, and completes its grant. It must not wait, or the decision
  // could age.
  virtual Refusal inject(const Decision& decision, Grant& grant) = 0;
  // Dials and relays. Gives a refusal or failure only if the client can still be told of it.
  virtual Task<Refusal> relay(Permit& permit) = 0;

  Context& context_;
  const Destination& destination_;
  Crossing& crossing_;
  std::unique_ptr<Permit> permit_;

 private:
  Refusal check_before_asking(const Decision& decision) const;
  // Holds the crossing until the decision no longer asks.
  Task<> seek_approval(Decision& decision);
};

struct RequestBody {
  Peer& stream;
  std::string_view held;             // All that the stream will give, if that is in memory anyway.
  std::function<void()> on_sent;     // Called once the origin has it, and has begun to reply.
  const Refusal* refusal = nullptr;  // If it is set when the stream fails, it says why.
};

// Carries a permitted request to its origin and the reply back, both as they come. If it fails while the
// client can still be told why, it gives the reason. Otherwise the client has its reply, or has been aborted.
Task<Refusal> relay_request(Context& context, Permit& permit, Client& client, const Request& request,
                            RequestBody& body, FilterChain& filters);

}  // namespace outgate
