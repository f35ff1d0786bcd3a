#include "proxy/fetch.hpp"

#include "proxy/relay.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::seconds(10);
constexpr size_t kLargestAnswer = kMiB;

// Stands where a sandbox's client would.
class Asker final : public Client {
 public:
  explicit Asker(std::string_view body) : body_(body) {}

  Answer take_answer() { return ended_ && !gone_ ? std::move(answer_) : Answer(); }

  Piece take() override { return {std::exchange(body_, {}), Piece::State::last}; }
  Event& readable() override { return changed(); }
  void put_head(const Response& response) override { answer_ = {response.status, response.fields}; }
  void put(std::string_view bytes) override {
    gone_ = gone_ || answer_.body.size() + bytes.size() > kLargestAnswer;
    if (!gone_) answer_.body += bytes;
  }
  void put_end(const Fields& /*trailers*/) override { ended_ = true; }
  Task<bool> flush() override { co_return !gone_; }
  void abort() override { gone_ = true; }
  bool gone() const override { return gone_; }

 private:
  std::string_view body_;
  Answer answer_;
  bool ended_ = false;
  bool gone_ = false;
};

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
  Passage passage{question.destination, std::move(verdict.route),
                  question.body.empty() ? question.token.expose().size() : 0};
  const std::unique_ptr<Permit> permit = co_await context.gate.admit(crossing, std::move(passage));
  Asker asker(question.body);
  if (permit) {
    const std::optional<Refusal> ended =
        co_await within(kAnswerTime, relay(context, *permit, asker, question.request, asker, nullptr));
    if (!ended) permit->fail({Reason::upstream_timeout, "the verifier did not answer within 10 seconds"});
  }
  co_return asker.take_answer();
}

}  // namespace outgate
