#include "proxy/pipeline/request_flow.hpp"

#include "identity/injector.hpp"
#include "proxy/pipeline/pipeline.hpp"
#include "proxy/pipeline/renewals.hpp"

namespace outgate {

Task<Decision> RequestFlow::authorize() {
  Decision decision;
  co_await authorizer_.authorize(decision);
  // A verifier or an inquiry fails with a token that has expired, or has yet to be minted.
  if (context_.renewals != nullptr && (decision.asks == nullptr || crossing_.approval) &&
      (decision.allowed() || decision.refusal.reason == Reason::account_not_allowed ||
       authorizer_.lacks_answer()) &&
      !decision.is_anonymised)
    co_await make_tokens_fresh(decision);
  search_.reset();
  if (authorizer_.policy().scan != SecretScan::none && !decision.refusal.is_routine) {
    const uint64_t changes = context_.session.changes();
    co_await search_for_secrets(decision);
    if (changes != context_.session.changes()) decision = co_await authorize();
  }
  crossing_.identity = authorizer_.credentials().identity(decision);
  co_return decision;
}

// Under `refuse`, a small body gets its verdict before anything leaves. Of a download only the path leaves.
Task<> RequestFlow::search_for_secrets(Decision& decision) {
  HeldBody& held = authorizer_.held();
  search_ = std::make_unique<SecretSearch>(context_.session, request_, authorizer_.credentials(), decision);
  search_->read_head(request_, decision.downloads.empty(), crossing_);
  if (search_->refuses() && !search_->refusal() && decision.allowed() && !held.is_whole() &&
      request_.framing.has_body && request_.framing.length.value_or(UINT64_MAX) <= kMiB) {
    decision.refusal = co_await held.read();
    held.forget_parse();
  }
  if (held.is_whole()) search_->read_whole(held.bytes());
  apply_search(decision);
}

void RequestFlow::apply_search(Decision& decision) {
  crossing_.secrets = search_->found();
  for (std::string* text : {&decision.operation, &decision.receiver, &decision.refusal.detail,
                            &decision.refusal.remedy, &crossing_.operation, &crossing_.receiver}) {
    if (!crossing_.secrets.kinds.empty()) *text = search_->mask(*text);
  }
  if (decision.refusal || !search_->refusal()) return;
  decision.refusal = search_->refusal();
  decision.downloads.clear();
}

Task<Question> RequestFlow::make_question(Decision& decision) {
  Session& session = context_.session;
  Question question(session, authorizer_.policy(), destination_, &request_, decision, crossing_);
  const uint64_t length = request_.framing.length.value_or(0);
  decision.refusal = session.budgets().check_upload(authorizer_.policy().limits, decision.rules, length);
  if (decision.refusal || !request_.framing.has_body) co_return question;
  HeldBody& held = authorizer_.held();
  // Where a condition needs only the start of a body, that says all that the request does. On a host that no
  // rule knows, the sandbox could give any request that form.
  if (size_t size = 0;
      authorizer_.reader() != nullptr && !question.always_binds_body && !decision.is_observed()) {
    authorizer_.reader()->has_enough(held.body()->bytes(), size);
    const std::string_view start = held.body()->bytes().substr(0, size);
    question.add_body(session, start, start, length);
    if (size > 0) co_return question;
  }
  // An answer for the session binds no body, so the body can stream.
  if (!question.always_binds_body && context_.approvals.standing_answer(question)) co_return question;
  const bool was_searched = held.is_whole();
  decision.refusal = co_await held.read();
  if (search_ && !was_searched && held.is_whole()) {
    search_->read_whole(held.bytes());
    apply_search(decision);
  }
  const Body* decoded = authorizer_.reader() == nullptr ? held.body() : nullptr;
  const std::string_view plain = decoded != nullptr ? decoded->bytes() : held.bytes();
  const std::string masked = search_ ? search_->mask(plain.substr(0, kMiB)) : "";
  question.add_body(session, held.bytes(), search_ ? masked : plain, held.bytes().size());
  if (authorizer_.reader() != nullptr && !decision.refusal) decision.refusal = co_await held.decode(nullptr);
  co_return question;
}

Task<> RequestFlow::make_tokens_fresh(Decision& decision) {
  const uint64_t changes = context_.session.changes();
  std::vector<std::string> names;
  for (const Principal& principal : authorizer_.credentials().who().all) {
    if (!principal.inherited && !principal.credential.empty()) names.push_back(principal.credential);
  }
  if (decision.adds != nullptr) names = {decision.adds->name};
  for (const std::string& name : names) {
    Refusal refusal = co_await context_.renewals->make_fresh(name);
    if (!refusal) continue;
    decision.refusal = std::move(refusal);
    decision.downloads.clear();
    co_return;
  }
  if (changes != context_.session.changes()) co_await authorizer_.authorize(decision);
}

Task<> RequestFlow::rebuild(Decision& decision) {
  contacted_ = co_await rebuild_(context_, authorizer_.policy(), client_, destination_, request_,
                                 std::move(decision.downloads), crossing_);
}

Refusal RequestFlow::inject(const Decision& decision, Grant& grant) {
  HeldBody& held = authorizer_.held();
  Injected injected = inject_credentials(request_, held.bytes(), destination_, authorizer_.credentials(),
                                         decision, context_.session.vault());
  held.forget_parse();  // Its bytes may have moved.
  if (injected.refusal) return injected.refusal;
  if (decision.adds != nullptr) added_ = decision.adds->name;
  is_anonymised_ = decision.is_anonymised;
  if (added_.empty() && !decision.admits_anyone && authorizer_.credentials().withholds_issued_cookie()) {
    context_.session.note(
        fmt::format("a cookie that {} set was left out of a request, since it may stand for an account that "
                    "{} does not admit\n"
                    "to pass every cookie, give that rule `as: anyone`",
                    destination_.host.text(), decision.rules.front()->location));
  }
  if (decision.rules.front()->parent != nullptr && injected.encodings.empty() &&
      context_.session.issued().find_redirect(destination_, request_) != nullptr)
    request_.target = context_.session.issued().plain_spelling(destination_, request_.target);
  signer_ = std::move(injected.body_filter);
  body_is_spent_ = !signer_ && !decision.keeps_body && !authorizer_.has_searched_body() &&
                   held.note_verdict(decision.guards);
  if (search_) search_->on_found = [this] { permit_->outcome().secrets = search_->found(); };
  if (search_ && request_.framing.has_body && !held.is_whole()) {
    searched_ = std::make_unique<FilteredPeer>(client_, search_.get(), held.chunk());
    body_.emplace(*searched_, signer_.get());
  } else {
    body_.emplace(client_, signer_.get(), held.chunk());
  }
  if (request_.upgrade == kWebSocket && (!decision.guards.empty() || search_))
    socket_ = std::make_unique<MessageAuthorizer>(context_.session, client_, request_, decision.guards,
                                                  search_.get());
  add_filters(decision, std::move(injected.encodings));

  grant.head_bytes = injected.head_bytes;
  grant.declared_length = request_.framing.length.value_or(0);
  grant.reevaluate = [this](const PolicyPtr& policy) { return reevaluate(policy); };
  if (authorizer_.scanner)
    grant.check_body = [this](std::string_view bytes) { return authorizer_.scanner->scan(bytes); };
  return {};
}

void RequestFlow::add_filters(const Decision& decision, Substitutions encodings) {
  scope_.set_rules(decision.rules);
  scope_.owners = added_.empty() ? authorizer_.credentials().who().all : Issued::Owners{{added_}};
  if (is_anonymised_) scope_.owners.clear();
  for (Principal& owner : scope_.owners)
    std::erase_if(owner.proofs, [](const Proof& proof) { return proof.state != Proof::State::proved; });

  FilterPlan plan;
  for (const Rule* rule : decision.guards) {
    for (const auto& condition : rule->conditions) condition->plan_filters(request_, decision, plan);
  }
  // A tool that can be asked for is listed too.
  for (const Rule* rule : plan.listed_tools.empty() ? std::vector<const Rule*>() : decision.asking) {
    for (const auto& condition : rule->conditions) condition->plan_filters(request_, decision, plan);
  }
  is_scrubbed_ = context_.may_know_secret(destination_);
  if (!plan.listed_tools.empty())
    filters_.add(tool_list_filter(context_.session, std::move(plan.listed_tools)));
  is_trimmed_ = decision.trims_reply != nullptr;
  if (is_trimmed_) filters_.add(trim_filter(context_.session, decision.trims_reply));
  // Also what a plain rule lets the session store there, such as a file.
  if (request_.method == "POST" || !request_.upgrade.empty()) {
    if (const Condition* giver = authorizer_.policy().find_condition(
            destination_.host, [](const Condition& one) { return !one.given_ids.empty(); }))
      filters_.add(given_id_filter(scope_, giver->given_ids));
  }
  if (is_scrubbed_) filters_.add(scrub_filter(context_.session.vault(), std::move(encodings)));
  filters_.add(cookie_filter(scope_));
  filters_.add(redirect_filter(scope_));
  filters_.add(issued_token_filter(scope_, decision.rules));
  if (plan.notes_lfs_downloads) filters_.add(lfs_filter(scope_, plan.notes_lfs_uploads));
  filters_.narrow(request_);
}

Task<Refusal> RequestFlow::relay(Permit& permit) {
  Client& receiver = socket_ ? *socket_ : client_;
  HeldBody& held = authorizer_.held();
  RequestBody body{*body_, held.is_whole() && !signer_ ? held.chunk().bytes : ""};
  if (search_) body.refusal = &search_->refusal();
  if (held.body() != nullptr && body_is_spent_) body.on_sent = [&held] { held.release(); };
  Refusal refusal = co_await relay_request(context_, permit, receiver, request_, body, filters_);
  if (socket_ && socket_->refusal()) {
    permit.fail(socket_->refusal());
    co_await socket_->say_why();
  }
  co_return refusal;
}

Decision RequestFlow::reevaluate(const PolicyPtr& policy) {
  Decision decision = authorizer_.reevaluate(policy);
  const bool misses_messages = request_.upgrade == kWebSocket && !decision.guards.empty() && !socket_;
  const bool misses_method = decision.depends_on_method && !authorizer_.scanner && !body_->has_ended() &&
                             authorizer_.make_scanner().has_work();
  const bool can_send_more = !request_.upgrade.empty() || (request_.framing.has_body && !body_->has_ended());
  const bool misses_secrets =
      policy->scan == SecretScan::refuse && can_send_more && !(search_ && search_->refuses());
  if (decision.need || decision.wants != Wants::nothing ||
      (decision.allowed() &&
       (!decision.downloads.empty() || misses_messages || misses_method || misses_secrets ||
        (context_.may_know_secret(destination_) && !is_scrubbed_) ||
        (decision.is_anonymised && !is_anonymised_) || (decision.trims_reply && !is_trimmed_) ||
        added_ != (decision.adds != nullptr ? decision.adds->name : ""))))
    decision.refusal = {Reason::request_not_allowed, "the new policy would have to see it from its start"};
  if (decision.refusal) return decision;
  if (socket_) socket_->set_rules(decision.guards);
  scope_.set_rules(decision.rules);
  return decision;
}

}  // namespace outgate
