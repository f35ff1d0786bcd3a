#include "proxy/pipeline/request_flow.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "identity/sigv4.hpp"
#include "proxy/packages/registry_call.hpp"

namespace outgate {
namespace {

bool has_two_types(const Request& request) {
  const auto is_type = [](const Field& field) { return reads_as_field(field.name, "Content-Type"); };
  const std::string_view type = field_value(request.fields, "Content-Type");
  return std::ranges::count_if(request.fields, is_type) > (type.empty() ? 0 : 1) ||
         contains(cut(type, ";").before, ",");
}

Refusal find_revoked(const Vault& vault, const Caller& caller, const Verdict& verdict) {
  if (verdict.adds != nullptr)
    return vault.entry(verdict.adds->name).is_revoked() ? revoked_credential(verdict.adds->name) : Refusal();
  for (const Actor& actor : caller.actors) {
    if (!actor.credential.empty() && vault.entry(actor.credential).is_revoked())
      return revoked_credential(actor.credential);
  }
  return {};
}

// What an allowed request passes on to whatever its reply issues.
Issued::Earners earners_of(const Caller& caller, const Verdict& verdict) {
  if (verdict.adds != nullptr) return {Actor{verdict.adds->name}};
  Issued::Earners earners = caller.actors;
  for (Actor& actor : earners) {
    std::erase_if(actor.proofs, [](const Proof& proof) { return proof.state != Proof::State::proved; });
  }
  return earners;
}

}  // namespace

// A body is read only if the rest of the request could be allowed.
Task<Refusal> Judgement::read_for_credentials(bool is_hashed) {
  const Verdict so_far = judge_request(*policy_, destination_, request_, {});
  if (so_far.refusal && so_far.refusal.reason != Reason::credential_required &&
      so_far.wants == Wants::nothing)
    co_return Refusal();
  if (has_two_types(request_) || (!is_hashed && !all_values(request_.fields, "Content-Encoding").empty()))
    co_return Refusal{Reason::encoding_not_supported,
                      "its body can hold a credential, but is encoded or has two types"};
  Refusal refusal = co_await held_.read(client_, request_, Wants::body);
  co_return refusal;
}

Verdict Judgement::judge(Presented& presented) {
  presented.note_redirect(context_.catalog.find_redirect(destination_, request_.target));
  return judge_request(*policy_, destination_, request_, presented.caller(), held_.body());
}

// Gets what the verdict lacks, and judges again, until it is final or outdated.
Task<> Judgement::settle(Presented& presented, Verdict& verdict) {
  for (;;) {
    if (verdict.wants != Wants::nothing) {
      verdict.refusal = co_await held_.decode(client_, request_, verdict.wants);
      if (verdict.refusal) co_return;
      if (verdict.wants == Wants::ref_updates) push = Push::parse(held_.body()->bytes());
    } else if (verdict.need) {
      const size_t actor = verdict.need->actor;
      Proof proof = co_await context_.verifiers.prove(
          *verdict.need->verifier, presented.token(actor),
          policy_->credential(presented.caller().actors[actor].credential), destination_);
      presented.add_proof(actor, std::move(proof));
    } else if (verdict.allowed() || !presented.drop_earned_cookies()) {
      held_.forget_parse();
      co_return;
    }
    verdict = is_outdated() ? Verdict() : judge(presented);
    if (is_outdated()) co_return;
  }
}

// If the policy or a secret changes while this waits, it starts again. The request is unchanged until it is
// allowed.
Task<std::optional<Passage>> Judgement::reach(Crossing& crossing) {
  std::optional<Passage> passage;
  do {
    policy_ = context_.session.policy();
    changes_ = context_.session.changes();
    passage = co_await try_to_reach(crossing);
  } while (is_outdated() && !crossing.refusal);
  co_return std::move(passage);
}

Verdict Judgement::judge_again(const PolicyPtr& policy) {
  for (Actor& actor : caller_.actors) actor.restrict_to(*policy);
  // Rules are known by their place, which an edit may have moved.
  if (!std::exchange(caller_.sent_here_by, {}).empty()) {
    for (const Rule& rule : policy->redirects.rules()) caller_.sent_here_by.push_back(rule.place);
  }
  Verdict verdict = judge_request(*policy, destination_, request_, caller_, held_.body());
  held_.forget_parse();
  policy_ = policy;
  const bool judges_messages = request_.upgrade == kWebSocket && !verdict.guards.empty();
  const bool misses_method =
      verdict.depends_on_method && !scanner_ && !body_->has_ended() && method_scanner().has_work();
  if (verdict.need || verdict.wants != Wants::nothing ||
      (verdict.allowed() && (!verdict.downloads.allowed.empty() || (judges_messages && !socket_) ||
                             misses_method || (context_.may_know_secret(destination_) && !watch_->scrubs()) ||
                             added_ != (verdict.adds != nullptr ? verdict.adds->name : "")))) {
    verdict.refusal = {Reason::request_not_allowed, "the new policy would have to see it from its start"};
  }
  if (verdict.refusal) return verdict;
  if (socket_) socket_->set_rules(verdict.guards);
  watch_->set_rules(verdict.rules);
  return verdict;
}

MethodFieldScanner Judgement::method_scanner() {
  return {request_, [this](const std::string& method) {
            Request other = request_;
            other.method = method;
            other.framing.has_body = !is_safe(method);
            return judge_request(*policy_, destination_, other, caller_, held_.body()).allowed();
          }};
}

// A small body that says what it is gets its verdict before anything leaves. Any other is scanned as it
// streams.
Task<Refusal> Judgement::check_method_field() {
  MethodFieldScanner scanner = method_scanner();
  if (!scanner.has_work()) co_return Refusal();
  Refusal refusal;
  if (request_.framing.length.value_or(UINT64_MAX) <= kMiB &&
      !field_value(request_.fields, "Content-Type").empty()) {
    refusal = co_await held_.read(client_, request_, Wants::body);
  } else {
    refusal = held_.read_at_hand(client_);
  }
  if (refusal || is_outdated()) co_return refusal;
  if (!held_.is_whole()) scanner_ = scanner;
  co_return scanner.scan(held_.bytes());
}

Task<std::optional<Passage>> Judgement::try_to_reach(Crossing& crossing) {
  const std::vector<const Provider*> providers = providers_at(*policy_, destination_);
  const bool has_slots = body_has_slots(request_, providers);
  const bool is_hashed = std::ranges::any_of(providers, &Provider::signs) && signature_needs_body(request_);
  if (has_slots || is_hashed ||
      (!providers.empty() && request_.framing.has_body && has_two_types(request_))) {
    crossing.refusal = co_await read_for_credentials(is_hashed);
    if (crossing.refusal) crossing.identity = identify(request_, destination_, context_.session);
    if (crossing.refusal || is_outdated()) co_return std::nullopt;
  }
  const bool was_searched = held_.is_whole();
  const std::string_view form = has_slots ? std::string_view(held_.bytes()) : "";
  Presented presented(request_, form, destination_, context_.session, providers);
  Verdict verdict = judge(presented);
  if (!verdict.allowed()) co_await settle(presented, verdict);
  caller_ = presented.caller();
  caller_.redirected = nullptr;
  if (verdict.allowed() && verdict.depends_on_method && !is_outdated())
    verdict.refusal = co_await check_method_field();
  if (is_outdated()) {
    crossing.refusal = verdict.refusal;
    co_return std::nullopt;
  }
  if (verdict.allowed() && verdict.downloads.allowed.empty())
    verdict.refusal = find_revoked(context_.session.vault(), presented.caller(), verdict);
  // Such a request was refused as anonymous, and allowed only for what it carries.
  if (verdict.allowed() && (has_slots || is_hashed) && !was_searched && verdict.downloads.allowed.empty())
    verdict.refusal = {Reason::request_not_allowed,
                       "its body can hold a credential, and cannot be judged here"};

  apply_verdict(verdict, crossing);
  crossing.identity = presented.identity(verdict);
  if (verdict.downloads.refused) {
    describe_download(*verdict.downloads.refused, crossing);
  } else if (verdict.downloads.refusal) {
    crossing.package = {verdict.rules.front()->packages->ecosystem->name};
  }
  downloads = std::move(verdict.downloads.allowed);
  if (!verdict.allowed() || !downloads.empty()) co_return std::nullopt;
  co_return prepare(presented, verdict, crossing);
}

std::optional<Passage> Judgement::prepare(const Presented& presented, Verdict& verdict, Crossing& crossing) {
  Session& session = context_.session;
  if (verdict.adds != nullptr && presented.has_slot_in_body()) {
    crossing.refusal = {Reason::foreign_credential,
                        "Outgate adds the credential here, and cannot drop one from a body"};
    return std::nullopt;
  }
  Presented::Applied applied = presented.apply(request_, held_.bytes(), verdict);
  held_.forget_parse();  // Its bytes may have moved.
  Resigned resigned;
  if (presented.signer() != nullptr && verdict.adds == nullptr) {
    resigned = sign_again(request_, held_.bytes(), destination_, presented.signer()->value);
    crossing.refusal = resigned.refusal;
    if (crossing.refusal) return std::nullopt;
    std::ranges::copy(resigned.spellings, std::back_inserter(applied.spellings));
  }
  body_.emplace(client_, std::move(resigned.chunks), held_.piece());
  if (request_.upgrade == kWebSocket && !verdict.guards.empty())
    socket_ = std::make_unique<JudgedSocket>(context_, client_, request_, verdict.guards);

  watch_.emplace(session, destination_, request_, verdict, earners_of(presented.caller(), verdict));
  if (context_.may_know_secret(destination_)) watch_->scrub_with(std::move(applied.spellings));
  if (verdict.operation == "git lfs upload") watch_->expect_uploads();
  watch_->narrow(request_);
  if (verdict.adds != nullptr) added_ = verdict.adds->name;
  Passage passage{destination_,
                  std::move(verdict.route),
                  applied.head_bytes,
                  std::move(verdict.rules),
                  request_.framing.length.value_or(0),
                  this};
  if (scanner_) passage.check_body = [this](std::string_view bytes) { return scanner_->scan(bytes); };
  return passage;
}

}  // namespace outgate
