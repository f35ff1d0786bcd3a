#include "proxy/pipeline/authorizer.hpp"

#include "identity/sigv4.hpp"

namespace outgate {
namespace {

bool has_two_types(const Request& request) {
  const auto is_type = [](const Field& field) { return reads_as_field(field.name, "Content-Type"); };
  const std::string_view type = field_value(request.fields, "Content-Type");
  return std::ranges::count_if(request.fields, is_type) > (type.empty() ? 0 : 1) ||
         contains(cut(type, ";").before, ",");
}

// Its body is checked with no tree.
bool is_model_call(const Decision& decision) { return decision.operation.starts_with("service "); }

}  // namespace

Task<> Authorizer::authorize(Decision& decision) {
  do {
    policy_ = session_.policy();
    changes_ = session_.changes();
    answers_.clear();
    co_await try_to_authorize(decision);
  } while (is_outdated() && !decision.refusal);
}

Task<> Authorizer::try_to_authorize(Decision& decision) {
  const std::vector<const Provider*> providers = providers_at(*policy_, destination_);
  const bool has_slots = body_has_slots(request_, providers);
  const bool is_hashed = std::ranges::any_of(providers, &Provider::signs) && signature_needs_body(request_);
  const bool reads_body =
      has_slots || is_hashed || (!providers.empty() && request_.framing.has_body && has_two_types(request_));
  if (reads_body) {
    decision = {};
    decision.refusal = co_await read_for_credentials(is_hashed);
  }
  const bool was_searched = held_.is_whole();
  has_searched_body_ = has_slots;
  credentials_.emplace(request_, has_slots ? std::string_view(held_.bytes()) : "", destination_, session_,
                       providers);
  if (reads_body && (decision.refusal || is_outdated())) co_return;

  decision = evaluate();
  if (!decision.allowed()) co_await supply(decision);
  if (decision.refusal || is_outdated() || !decision.downloads.empty()) co_return;
  // Such a request was refused as anonymous, and allowed only for what it carries.
  if ((has_slots || is_hashed) && !was_searched) {
    decision.refusal = {Reason::request_not_allowed,
                        "its body can hold a credential, and cannot be judged here"};
  } else if (decision.depends_on_method) {
    decision.refusal = co_await check_method_field();
  }
}

// A body is read only if the rest of the request could be allowed.
Task<Refusal> Authorizer::read_for_credentials(bool is_hashed) {
  const Decision so_far = evaluate_request(*policy_, destination_, request_, {});
  if (so_far.refusal && so_far.refusal.reason != Reason::credential_required &&
      so_far.wants == Wants::nothing)
    co_return Refusal();
  if (has_two_types(request_) || (!is_hashed && !all_values(request_.fields, "Content-Encoding").empty()))
    co_return Refusal{Reason::encoding_not_supported,
                      "its body can hold a credential, but is encoded or has two types"};
  Refusal refusal = co_await held_.read();
  co_return refusal;
}

// Gets what the decision lacks, and evaluates again, until it is final or outdated.
Task<> Authorizer::supply(Decision& decision) {
  while (!is_outdated()) {
    if (decision.wants == Wants::answer) {
      decision.refusal = co_await inquire(decision);
      if (decision.refusal) co_return;
    } else if (decision.wants != Wants::nothing) {
      if (decision.wants != Wants::start) decision.reader.reset();
      decision.refusal = co_await held_.decode(decision.reader.get());
      if (decision.refusal) co_return;
      if (!decision.reader && !is_model_call(decision)) co_await held_.parse_if_large();
      reader_ = decision.reader;
    } else if (decision.need) {
      const size_t index = decision.need->principal;
      const CredentialSpec* own = policy_->credential(credentials_->who().all[index].credential);
      Proof proof =
          co_await verifiers_.prove(*decision.need->verifier, credentials_->token(index), own, destination_);
      credentials_->add_proof(index, std::move(proof));
    } else if (decision.allowed() || !credentials_->drop_earned_cookies()) {
      held_.forget_parse();
      co_return;
    }
    decision = is_outdated() ? Decision() : evaluate();
  }
}

// It is asked as whoever the request would act as, who has been admitted by now.
Task<Refusal> Authorizer::inquire(const Decision& decision) {
  Inquiries::Asker asker{*decision.rules.front(), destination_};
  const std::vector<Principal>& all = credentials_->who().all;
  if (decision.adds != nullptr) {
    asker.credential = decision.adds->name;
    asker.token = session_.vault().entry(asker.credential).value.secret;
  } else if (!all.empty() && !all.front().inherited) {
    asker.credential = all.front().credential;
    asker.token = credentials_->token(0).text;
  }
  if (!std::ranges::all_of(asker.token.expose(), is_visible)) asker.token = Secret();
  std::optional<std::string> answer = co_await inquiries_.ask(*decision.inquiry, asker);
  if (!answer)
    co_return Refusal{Reason::limit_exceeded,
                      "the session has had too many ids looked up; try again in 5 minutes"};
  answers_.emplace_back(decision.inquiry->key(), std::move(*answer));
  co_return Refusal();
}

const std::string* Authorizer::answer_to(const std::string& inquiry) {
  const auto found =
      std::ranges::find_if(answers_, [&](const auto& answer) { return answer.first == inquiry; });
  return found != answers_.end() ? &found->second : nullptr;
}

bool Authorizer::lacks_answer() const {
  return std::ranges::any_of(answers_, [](const auto& answer) { return answer.second.empty(); });
}

Decision Authorizer::reevaluate(const PolicyPtr& policy) {
  policy_ = policy;
  credentials_->restrict_to(*policy);
  Decision decision = evaluate();
  held_.forget_parse();
  return decision;
}

MethodFieldScanner Authorizer::make_scanner() {
  return {request_, [this](const std::string& method) {
            Request other = request_;
            other.method = method;
            other.framing.has_body = !is_safe(method);
            const Decision decision =
                evaluate_request(*policy_, destination_, other, credentials_->who(), held_.body());
            return decision.allowed() && decision.asks == nullptr;
          }};
}

// A small body that says what it is gets its verdict before anything leaves. Any other is scanned as it
// streams.
Task<Refusal> Authorizer::check_method_field() {
  MethodFieldScanner first = make_scanner();
  if (!first.has_work()) co_return Refusal();
  Refusal refusal;
  if (request_.framing.length.value_or(UINT64_MAX) <= kMiB &&
      !field_value(request_.fields, "Content-Type").empty()) {
    refusal = co_await held_.read();
  } else {
    refusal = held_.read_at_hand();
  }
  if (refusal || is_outdated()) co_return refusal;
  if (!held_.is_whole()) scanner = first;
  co_return first.scan(held_.bytes());
}

}  // namespace outgate
