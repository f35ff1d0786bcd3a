#include "proxy/packages/registry_call.hpp"

#include "proxy/pipeline/renewals.hpp"

#include "base/text.hpp"
#include "identity/injector.hpp"
#include "proxy/pipeline/pipeline.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxAnswerSize = kMiB;

}  // namespace

RegistryCall::RegistryCall(Context& context, const Policy& policy, const Download& download, const Url& url,
                           const Request& asked, Crossing& crossing)
    : Flow(context, url.destination, crossing),
      policy_(policy),
      download_(download),
      url_(url),
      request_(rebuild_request(download, url, asked)),
      claim_(context.catalog.misses, download),
      may_miss_(!download.packages->spells_out(download.package)) {
  crossing.method = request_.method;
  crossing.path = request_.path();
  crossing.package = download.note();
}

RegistryCall::~RegistryCall() {
  if (permit_ && permit_->outcome().sent > 0) claim_.note_sent();
}

Decision RegistryCall::evaluate(const Policy& policy, const Rule& rule, std::string_view credential) const {
  Decision decision = evaluate_rebuilt(policy, rule, url_.destination, request_, credential);
  if (download_.is_anonymous) decision.adds = nullptr;
  return decision;
}

Decision RegistryCall::reevaluate(const PolicyPtr& policy) {
  for (const Rule& rule : policy->opening_rules()) {
    const auto* packages = rule.find<PackageRule>();
    if (packages == nullptr || (rule.asks && !download_.rule->asks) ||
        std::ranges::count(packages->registries, download_.registry->key, &Registry::key) == 0 ||
        packages->check(download_.package) || packages->min_age > download_.min_age())
      continue;
    Decision decision = evaluate(*policy, rule, added_);
    if (is_scrubbed_ == false && context_.may_know_secret(url_.destination)) break;
    if (decision.refusal || added_ == (decision.adds != nullptr ? decision.adds->name : "")) return decision;
  }
  return {{Reason::package_not_allowed, "the new policy does not allow this download in the same way"}};
}

// Takes its place among the misses, and then gets its token: asking for that shows the name
// too.
Task<Refusal> RegistryCall::supply() {
  if (may_miss_) {
    const std::optional<bool> has_room =
        co_await with_timeout(context_.idle(), claim_.take(policy_.limits.package_misses));
    if (has_room != true) {
      co_return Refusal{Reason::limit_exceeded,
                        "the session has asked for too many packages that no registry has",
                        download_.package.reaches_anywhere
                            ? "name the module under the rule's `only`, or raise `limits.package_misses`"
                            : "raise `limits.package_misses` in the policy"};
    }
  }
  if (download_.ecosystem().uses_tokens && crossing_.kind == CrossingKind::http &&
      url_.destination == download_.registry->base.destination) {
    claim_.note_sent();
    RegistryToken token = co_await registry_token(context_, policy_, download_);
    token_ = std::move(token.text);
    co_return token.refusal;
  }
  co_return Refusal();
}

Task<Decision> RegistryCall::authorize() {
  Decision decision = evaluate(policy_, *download_.rule, download_.credential);
  for (const Rule* rule : also_) {
    if (decision.allowed()) add_once(decision.rules, rule);
  }
  if (decision.adds != nullptr) added_ = decision.adds->name;
  crossing_.identity = added_.empty() ? Identity() : Identity{Identity::Kind::credential, added_};
  if (!decision.refusal && !added_.empty() && context_.renewals != nullptr)
    decision.refusal = co_await context_.renewals->make_fresh(added_);
  if (!decision.refusal) decision.refusal = co_await supply();
  if (!decision.refusal && &policy_ != context_.session.policy().get())
    decision = reevaluate(context_.session.policy());
  co_return decision;
}

Refusal RegistryCall::inject(const Decision& decision, Grant& grant) {
  Vault& vault = context_.session.vault();
  if (!added_.empty() && vault.entry(added_).is_revoked()) return revoked_credential(added_);
  Substitutions encodings;
  if (!token_.empty()) {
    request_.fields.push_back({"Authorization", "Bearer " + std::string(token_.expose())});
    encodings.push_back({token_, std::string(token_.expose().size(), '*')});
  } else if (decision.adds != nullptr) {
    encodings = add_credential(request_, *decision.adds, vault, download_.ecosystem().uses_tokens);
  }
  is_scrubbed_ = !encodings.empty() || context_.may_know_secret(destination_);
  if (*is_scrubbed_) filters_.add(scrub_filter(vault, std::move(encodings)));
  filters_.add(cookie_filter(scope_));
  filters_.add(redirect_filter(scope_));
  grant.head_bytes = download_.was_handed_out ? 0 : request_.path().size();
  grant.reevaluate = [this](const PolicyPtr& policy) { return reevaluate(policy); };
  return {};
}

Task<Refusal> RegistryCall::relay(Permit& permit) {
  RequestBody body{*client_};
  Refusal refusal = co_await relay_request(context_, permit, *client_, request_, body, filters_);
  co_return refusal;
}

Task<> RegistryCall::relay_to(Client& client) {
  client_ = &client;
  return run();
}

void RegistryCall::refuse(const Refusal& refusal) {
  crossing_.refusal = refusal;
  permit_->fail(refusal);
}

Task<Response> RegistryCall::collect(HeldBytes& text, HeldBytes& encoded, Client* waiting) {
  BufferedClient client(encoded, {}, waiting);
  co_await relay_to(client);
  if (!permit_ || crossing_.refusal) co_return Response();
  Refusal refusal = client.refusal();
  if (!refusal && !client.is_whole()) {
    // The relay has told the user, but had no client to tell.
    crossing_.refusal = permit_->crossing().refusal;
    if (!crossing_.refusal)
      crossing_.refusal = {Reason::upstream_reset, "the registry's reply was not read to its end"};
    co_return Response();
  }
  const std::string coding = all_values(client.head().fields, "Content-Encoding");
  if (!refusal && !is_identity_coding(coding)) refusal = co_await text.add_decoded(coding, encoded.bytes());
  if (!refusal && is_identity_coding(coding)) text.bytes().swap(encoded.bytes());
  if (refusal) refuse(refusal);
  co_return refusal ? Response() : std::move(client.head());
}

Task<LookupReply> RegistryCall::ask() {
  HeldBytes text(context_.session, kMaxAnswerSize, "the registry's answer");
  HeldBytes encoded(context_.session, kMaxAnswerSize, "the registry's answer");
  Response head = co_await collect(text, encoded, nullptr);
  co_return LookupReply{head.status, std::move(head.fields), std::move(text.bytes())};
}

}  // namespace outgate
