#include "proxy/pipeline/lookup.hpp"

#include "proxy/pipeline/buffered_client.hpp"
#include "proxy/pipeline/relay.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(10);
constexpr size_t kMaxAnswerSize = kMiB;

}  // namespace

Task<LookupReply> fetch(Context& context, LookupRequest query) {
  Decision decision =
      evaluate_lookup(*context.session.policy(), *query.verifier, query.destination, query.request);
  Crossing crossing{.kind = CrossingKind::lookup};
  crossing.aim_at(query.destination);
  crossing.method = query.request.method;
  crossing.path = query.request.path();
  if (!query.token.empty())
    crossing.identity = {Identity::Kind::foreign, query.verifier->name,
                         context.session.vault().fingerprint(query.token.expose())};
  apply_decision(decision, crossing);
  if (crossing.refusal) {
    co_await context.gate.refuse(crossing);
    co_return LookupReply();
  }

  crossing.rules.emplace_back(query.verifier->location);
  Grant grant{query.destination, std::move(decision.route), query.head_bytes};
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(grant));
  HeldBytes body(context.session, kMaxAnswerSize, "the answer");
  BufferedClient asker(body, query.body);
  if (permit) {
    const std::optional<Refusal> ended =
        co_await with_timeout(kAnswerTime, relay(context, *permit, asker, query.request, asker, nullptr));
    if (!ended) permit->fail({Reason::upstream_timeout, "the verifier did not answer within 10 seconds"});
  }
  co_return asker.is_whole()
      ? LookupReply{asker.head().status, std::move(asker.head().fields), std::move(body.bytes())}
      : LookupReply();
}

}  // namespace outgate
