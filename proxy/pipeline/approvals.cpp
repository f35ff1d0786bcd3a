#include "proxy/pipeline/approvals.hpp"

#include "base/crypto.hpp"
#include "base/encoding.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxOpen = 256;
constexpr size_t kMaxShown = 64;
constexpr size_t kMaxStanding = 4096;

Refusal too_many() {
  return {Reason::limit_exceeded, "too many of the session's requests are waiting for approval",
          "answer them with `outgate watch`"};
}

Task<> forward(Event& from, Event& to) {
  for (;;) {
    co_await from.wait();
    to.notify();
  }
}

}  // namespace

std::optional<Approvals::Answer> Approvals::standing_answer(const Question& question) const {
  const auto found = standing_.find(question.scope);
  return found == standing_.end() ? std::nullopt : std::optional(found->second);
}

Refusal Approvals::open(Question question) {
  const auto is_shown = [](const OpenPtr& one) { return one->is_shown && !one->answer; };
  if (open_.size() >= kMaxOpen || static_cast<size_t>(std::ranges::count_if(open_, is_shown)) >= kMaxShown)
    return too_many();
  const PolicyPtr& policy = session_.policy();
  const auto made = std::make_shared<Open>(
      Open{to_hex(random_bytes(6)), std::move(question), steady_now() + policy->approvals.timeout});
  Journal& journal = session_.journal();
  if (!journal.commit(journal.add(made->question.record(made->id))))
    return {Reason::audit_unavailable, "the audit log cannot be written"};
  open_.push_back(made);
  changed_.notify();
  policy->approvals.decider ? consulting_.spawn(consult_decider(made, policy)) : show(*made);
  return {};
}

Task<std::optional<Approvals::Answer>> Approvals::ask(Question question, Client* client) {
  if (std::optional<Answer> known = standing_answer(question)) co_return known;
  const auto same = std::ranges::find_if(
      open_, [&](const OpenPtr& one) { return one->question.identity == question.identity; });
  const bool is_new = same == open_.end();
  const Refusal refusal = is_new ? open(std::move(question)) : Refusal();
  if (refusal) co_return Answer{refusal};
  const OpenPtr mine = is_new ? open_.back() : *same;

  ++mine->waiting;
  const std::shared_ptr<void> leave(nullptr, [&mine](void*) { --mine->waiting; });
  const PolicyPtr policy = session_.policy();
  std::optional<Job> watcher;
  if (client != nullptr) watcher.emplace(forward(client->changed(), changed_));
  const auto has_left = [client] { return client != nullptr && client->gone(); };
  while (!mine->answer && !mine->is_closed && !has_left() && policy == session_.policy() &&
         !session_.suspension())
    co_await changed_.wait();
  if (has_left()) co_return Answer{{Reason::not_judged, "the client left while it was held", "", true}};
  if (session_.suspension()) co_return Answer{session_.suspension()};
  // A yes for once goes to one crossing. The others that waited for it must ask again.
  if (!mine->answer || (mine->is_closed && !mine->answer->refusal)) co_return std::nullopt;
  close(*mine);
  co_return mine->answer;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<> Approvals::consult_decider(OpenPtr open, PolicyPtr policy) {
  LookupRequest query = open->question.for_decider(*policy->approvals.decider, session_);
  const LookupReply reply = co_await fetch_(std::move(query));
  if (open->answer || open->is_closed) co_return;
  Json::Fault fault{};
  const Json result = reply.status == 200 ? Json::parse_strictly(reply.body, fault)["result"] : Json();
  if (result.view() == "ask") co_return show(*open);
  Refusal refusal;
  if (!result.boolean()) {
    refusal = {Reason::decider_unavailable, "it needs approval, and the decider gave no verdict",
               reply.status == 0     ? "the decider did not answer"
               : reply.status != 200 ? fmt::format("the decider answered with status {}", reply.status)
                                     : "the decider's `result` is none of true, false and \"ask\""};
  } else if (!*result.boolean()) {
    refusal = {Reason::approval_denied, "it needs approval, and the decider refused that"};
  }
  settle(*open, std::move(refusal), "decider", false);
  if (open->waiting == 0) close(*open);
}

void Approvals::show(Open& open) {
  const auto is_alike = [&](const OpenPtr& one) {
    return one->is_shown && !one->answer && one->question.scope == open.question.scope;
  };
  const bool is_news = std::ranges::none_of(open_, is_alike);
  open.is_shown = true;
  session_.note("a request is waiting for approval; answer it from another terminal, with `outgate watch`");
  if (!is_news || !notify || session_.policy()->approvals.notify.empty()) return;
  Crossing told{.kind = CrossingKind::lookup, .host = "localhost", .operation = "notify"};
  if (!session_.journal().commit(session_.record(told)) || told.refusal) return;
  const std::string line = open.question.one_line(session_.name(), open.id);
  notify(line);
  session_.record(Outcome{.id = told.id, .result = Result::complete, .sent = line.size()});
}

void Approvals::settle(Open& open, Refusal refusal, const std::string& by, bool is_for_session) {
  const Approval approval{open.id, by, is_for_session};
  session_.journal().add(AnswerRecord{approval, !refusal});
  open.answer = {std::move(refusal), approval};
  changed_.notify();
}

void Approvals::close(Open& open) {
  open.is_closed = true;
  std::erase_if(open_, [&](const OpenPtr& one) { return one.get() == &open; });
  changed_.notify();
}

void Approvals::withdraw(const std::string& identity) {
  const auto found =
      std::ranges::find_if(open_, [&](const OpenPtr& one) { return one->question.identity == identity; });
  if (found != open_.end() && (*found)->waiting == 0) close(*OpenPtr(*found));
}

void Approvals::forget_answers() {
  standing_.clear();
  for (const OpenPtr& one : std::list(open_)) {
    if (one->answer || one->waiting == 0) close(*one);
  }
}

bool Approvals::answer(const std::string& id, bool allows, bool is_for_session, const std::string& by) {
  const auto found = std::ranges::find_if(open_, [&](const OpenPtr& one) { return one->id == id; });
  if (found == open_.end() || (*found)->answer || !(*found)->is_shown) return false;
  if (is_for_session && standing_.size() >= kMaxStanding)
    fail("the session has {} lasting answers already; answer once, or add a rule", kMaxStanding);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): its place in the list is erased below.
  const OpenPtr open = *found;
  settle(
      *open,
      allows ? Refusal() : Refusal{Reason::approval_denied, "it needs approval, and a person refused that"},
      by, is_for_session);
  if (!is_for_session) return true;
  standing_[open->question.scope] = *open->answer;
  for (const OpenPtr& one : std::list(open_)) {
    if (one->question.scope != open->question.scope) continue;
    one->answer = open->answer;
    close(*one);
  }
  return true;
}

std::string Approvals::list() const {
  std::vector<std::pair<const Open*, size_t>> groups;
  for (const OpenPtr& one : open_) {
    if (!one->is_shown || one->answer) continue;
    auto group = std::ranges::find_if(
        groups, [&](const auto& other) { return other.first->question.scope == one->question.scope; });
    if (group == groups.end()) group = groups.emplace(group, one.get(), 0);
    group->second += one->waiting;
  }
  return json_array(groups, [&](const auto& group) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(group.first->expires - steady_now()).count();
    return JsonObject()
        .text("id", group.first->id)
        .text("session", session_.name())
        .add_all(group.first->question.described())
        .number("waiting", group.second)
        .number("seconds_left", static_cast<uint64_t>(std::max<int64_t>(left, 0)))
        .done();
  });
}

Task<> Approvals::expire() {
  for (Deadline next(changed_);;) {
    co_await changed_.wait();
    next.cancel();
    std::optional<Instant> soonest;
    for (const OpenPtr& one : std::list(open_)) {
      if (one->expires > steady_now()) {
        soonest = std::min(one->expires, soonest.value_or(one->expires));
        continue;
      }
      if (!one->answer)
        settle(*one,
               {Reason::approval_timeout, "it needs approval, and nobody answered in time",
                "keep `outgate watch` open in another terminal, or raise `approvals.timeout`"},
               "timeout", false);
      close(*one);
    }
    if (soonest) next.set(*soonest - steady_now());
  }
}

}  // namespace outgate
