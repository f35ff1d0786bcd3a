#include "proxy/pipeline/renewals.hpp"

#include "proxy/pipeline/pipeline.hpp"

namespace outgate {
namespace {

// Like a verifier's request, it needs no allow rule, but deny rules and the address guard hold for it.
class TokenFlow final : public Flow {
 public:
  TokenFlow(Context& context, const CredentialSpec& credential, const TokenCall& call, Crossing& crossing)
      : Flow(context, call.url.destination, crossing), credential_(credential), call_(call) {}

  Refusal failure;

 private:
  Task<Decision> authorize() override {
    const Request request{.method = call_.method, .target = call_.url.target};
    co_return evaluate_lookup(*context_.session.policy(), credential_.renewal->addresses, destination_,
                              request);
  }
  Refusal inject(const Decision& /*decision*/, Grant& /*grant*/) override {
    crossing_.rules = {credential_.location};
    crossing_.operation = "get a token";
    return {};
  }
  Task<Refusal> relay(Permit& permit) override {
    Dialled dialled = co_await context_.dialer.dial(permit, Dialer::Use::lent);
    failure = dialled.failure ? dialled.failure : permit.count_head();
    if (!failure) {
      permit.outcome().address = dialled.connection->address;
      Fd socket = duplicate(dialled.connection->stream.socket().fd());
      dialled.connection.reset();
      Task<Refusal> making = call_.make(std::move(socket), permit.outcome());
      failure = co_await making;
    }
    permit.end(Result::complete, failure);
    co_return Refusal();
  }

  const CredentialSpec& credential_;
  const TokenCall& call_;
};

}  // namespace

Task<Refusal> lend_connection(Context& context, const CredentialSpec& credential, const TokenCall& call) {
  Crossing crossing{.kind = CrossingKind::lookup,
                    .method = call.method,
                    .path = std::string(cut(call.url.target, "?").before),
                    .identity = Identity{Identity::Kind::credential, credential.name}};
  TokenFlow flow(context, credential, call, crossing);
  co_await flow.run();
  co_return crossing.refusal ? crossing.refusal : flow.failure;
}

}  // namespace outgate
