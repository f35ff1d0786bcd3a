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

Refusal find_revoked(const Vault& vault, const Principals& who, const Decision& decision) {
  if (decision.adds != nullptr)
    return vault.entry(decision.adds->name).is_revoked() ? revoked_credential(decision.adds->name)
                                                         : Refusal();
  for (const Principal& principal : who.all) {
    if (!principal.credential.empty() && vault.entry(principal.credential).is_revoked())
      return revoked_credential(principal.credential);
  }
  return {};
}

// What an allowed request passes on to whatever its reply issues.
Issued::Owners owners_of(const Principals& who, const Decision& decision) {
  if (decision.adds != nullptr) return {Principal{decision.adds->name}};
  Issued::Owners owners = who.all;
  for (Principal& principal : owners) {
    std::erase_if(principal.proofs, [](const Proof& proof) { return proof.state != Proof::State::proved; });
  }
  return owners;
}

}  // namespace

// A body is read only if the rest of the request could be allowed.
Task<Refusal> Judgement::read_for_credentials(bool is_hashed) {
  const Decision so_far = evaluate_request(*policy_, destination_, request_, {});
  if (so_far.refusal && so_far.refusal.reason != Reason::credential_required &&
      so_far.wants == Wants::nothing)
    co_return Refusal();
  if (has_two_types(request_) || (!is_hashed && !all_values(request_.fields, "Content-Encoding").empty()))
    co_return Refusal{Reason::encoding_not_supported,
                      "its body can hold a credential, but is encoded or has two types"};
  Refusal refusal = co_await held_.read(client_, request_, Wants::body);
  co_return refusal;
}

Decision Judgement::evaluate(RequestCredentials& credentials) {
  credentials.note_redirect(context_.catalog.find_redirect(destination_, request_.target));
  return evaluate_request(*policy_, destination_, request_, credentials.who(), held_.body());
}

// Gets what the verdict lacks, and judges again, until it is final or outdated.
Task<> Judgement::settle(RequestCredentials& credentials, Decision& decision) {
  for (;;) {
    if (decision.wants != Wants::nothing) {
      decision.refusal = co_await held_.decode(client_, request_, decision.wants);
      if (decision.refusal) co_return;
      if (decision.wants == Wants::ref_updates) push = Push::parse(held_.body()->bytes());
    } else if (decision.need) {
      const size_t principal = decision.need->principal;
      Proof proof = co_await context_.verifiers.prove(
          *decision.need->verifier, credentials.token(principal),
          policy_->credential(credentials.who().all[principal].credential), destination_);
      credentials.add_proof(principal, std::move(proof));
    } else if (decision.allowed() || !credentials.drop_earned_cookies()) {
      held_.forget_parse();
      co_return;
    }
    decision = is_outdated() ? Decision() : evaluate(credentials);
    if (is_outdated()) co_return;
  }
}

// If the policy or a secret changes while this waits, it starts again. The request is unchanged until it is
// allowed.
Task<std::optional<Grant>> Judgement::reach(Crossing& crossing) {
  std::optional<Grant> grant;
  do {
    policy_ = context_.session.policy();
    changes_ = context_.session.changes();
    grant = co_await try_to_reach(crossing);
  } while (is_outdated() && !crossing.refusal);
  co_return std::move(grant);
}

Decision Judgement::reevaluate(const PolicyPtr& policy) {
  for (Principal& principal : who_.all) principal.restrict_to(*policy);
  // Rules are known by their place, which an edit may have moved.
  if (!std::exchange(who_.sent_here_by, {}).empty()) {
    for (const Rule& rule : policy->redirects.rules()) who_.sent_here_by.push_back(rule.location);
  }
  Decision decision = evaluate_request(*policy, destination_, request_, who_, held_.body());
  held_.forget_parse();
  policy_ = policy;
  const bool judges_messages = request_.upgrade == kWebSocket && !decision.guards.empty();
  const bool misses_method =
      decision.depends_on_method && !scanner_ && !body_->has_ended() && method_scanner().has_work();
  if (decision.need || decision.wants != Wants::nothing ||
      (decision.allowed() &&
       (!decision.downloads.allowed.empty() || (judges_messages && !socket_) || misses_method ||
        (context_.may_know_secret(destination_) && !watch_->scrubs()) ||
        added_ != (decision.adds != nullptr ? decision.adds->name : "")))) {
    decision.refusal = {Reason::request_not_allowed, "the new policy would have to see it from its start"};
  }
  if (decision.refusal) return decision;
  if (socket_) socket_->set_rules(decision.guards);
  watch_->set_rules(decision.rules);
  return decision;
}

MethodFieldScanner Judgement::method_scanner() {
  return {request_, [this](const std::string& method) {
            Request other = request_;
            other.method = method;
            other.framing.has_body = !is_safe(method);
            return evaluate_request(*policy_, destination_, other, who_, held_.body()).allowed();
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

Task<std::optional<Grant>> Judgement::try_to_reach(Crossing& crossing) {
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
  RequestCredentials credentials(request_, form, destination_, context_.session, providers);
  Decision decision = evaluate(credentials);
  if (!decision.allowed()) co_await settle(credentials, decision);
  who_ = credentials.who();
  who_.redirected = nullptr;
  if (decision.allowed() && decision.depends_on_method && !is_outdated())
    decision.refusal = co_await check_method_field();
  if (is_outdated()) {
    crossing.refusal = decision.refusal;
    co_return std::nullopt;
  }
  if (decision.allowed() && decision.downloads.allowed.empty())
    decision.refusal = find_revoked(context_.session.vault(), credentials.who(), decision);
  // Such a request was refused as anonymous, and allowed only for what it carries.
  if (decision.allowed() && (has_slots || is_hashed) && !was_searched && decision.downloads.allowed.empty())
    decision.refusal = {Reason::request_not_allowed,
                        "its body can hold a credential, and cannot be judged here"};

  apply_decision(decision, crossing);
  crossing.identity = credentials.identity(decision);
  if (decision.downloads.refused) {
    describe_download(*decision.downloads.refused, crossing);
  } else if (decision.downloads.refusal) {
    crossing.package = {decision.rules.front()->packages->ecosystem->name};
  }
  downloads = std::move(decision.downloads.allowed);
  if (!decision.allowed() || !downloads.empty()) co_return std::nullopt;
  co_return prepare(credentials, decision, crossing);
}

std::optional<Grant> Judgement::prepare(const RequestCredentials& credentials, Decision& decision,
                                        Crossing& crossing) {
  Session& session = context_.session;
  if (decision.adds != nullptr && credentials.has_slot_in_body()) {
    crossing.refusal = {Reason::foreign_credential,
                        "Outgate adds the credential here, and cannot drop one from a body"};
    return std::nullopt;
  }
  RequestCredentials::Applied applied = credentials.apply(request_, held_.bytes(), decision);
  held_.forget_parse();  // Its bytes may have moved.
  Resigned resigned;
  if (credentials.signer() != nullptr && decision.adds == nullptr) {
    resigned = sign_again(request_, held_.bytes(), destination_, credentials.signer()->value);
    crossing.refusal = resigned.refusal;
    if (crossing.refusal) return std::nullopt;
    std::ranges::copy(resigned.encodings, std::back_inserter(applied.encodings));
  }
  body_.emplace(client_, std::move(resigned.chunks), held_.chunk());
  if (request_.upgrade == kWebSocket && !decision.guards.empty())
    socket_ = std::make_unique<MessageAuthorizer>(context_, client_, request_, decision.guards);

  watch_.emplace(session, destination_, request_, decision, owners_of(credentials.who(), decision));
  if (context_.may_know_secret(destination_)) watch_->scrub_with(std::move(applied.encodings));
  if (decision.operation == "git lfs upload") watch_->expect_uploads();
  watch_->narrow(request_);
  if (decision.adds != nullptr) added_ = decision.adds->name;
  Grant grant{destination_,
              std::move(decision.route),
              applied.head_bytes,
              std::move(decision.rules),
              request_.framing.length.value_or(0),
              this};
  if (scanner_) grant.check_body = [this](std::string_view bytes) { return scanner_->scan(bytes); };
  return grant;
}

}  // namespace outgate
