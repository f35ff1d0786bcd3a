#include "proxy/pipeline/lookup.hpp"

#include "proxy/pipeline/buffered_client.hpp"
#include "proxy/pipeline/relay.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(10);
constexpr size_t kLargestAnswer = kMiB;

}  // namespace

Task<Answer> fetch(Context& context, Question question) {
  Verdict verdict =
      judge_lookup(*context.session.policy(), *question.verifier, question.destination, question.request);
  Crossing crossing{.kind = CrossingKind::lookup};
  crossing.aim_at(question.destination);
  crossing.method = question.request.method;
  crossing.path = question.request.path();
  if (!question.token.empty())
    crossing.identity = {Identity::Kind::foreign, question.verifier->name,
                         context.session.vault().fingerprint(question.token.expose())};
  apply_verdict(verdict, crossing);
  if (crossing.refusal) {
    co_await context.gate.refuse(crossing);
    co_return Answer();
  }

  crossing.rules.emplace_back(question.verifier->place);
  Passage passage{question.destination, std::move(verdict.route), question.head_bytes};
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(passage));
  HeldBytes body(context.session, kLargestAnswer, "the answer");
  Collector asker(body, question.body);
  if (permit) {
    const std::optional<Refusal> ended =
        co_await within(kAnswerTime, relay(context, *permit, asker, question.request, asker, nullptr));
    if (!ended) permit->fail({Reason::upstream_timeout, "the verifier did not answer within 10 seconds"});
  }
  co_return asker.is_whole()
      ? Answer{asker.head().status, std::move(asker.head().fields), std::move(body.bytes())}
      : Answer();
}

}  // namespace outgate
