#include "proxy/packages/registry_call.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "identity/request_credentials.hpp"
#include "proxy/packages/registry_tokens.hpp"
#include "proxy/pipeline/relay.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxAnswerSize = kMiB;

}  // namespace

void describe_download(const Download& download, Crossing& crossing) {
  crossing.package = {download.ecosystem().name, download.package.name, download.package.version,
                      download.package.kind == Package::Kind::file && download.package.suffix.empty(),
                      download.registry->base.text()};
}

RegistryCall::RegistryCall(Context& context, const Policy& policy, const Download& download, Url url,
                           const Request& asked, Crossing& crossing)
    : context_(context),
      policy_(policy),
      download_(download),
      url_(std::move(url)),
      request_(rebuild_request(download, url_, asked)),
      crossing_(crossing),
      claim_(context.catalog.misses, download) {
  crossing.aim_at(url_.destination);
  crossing.method = request_.method;
  crossing.path = request_.path();
  describe_download(download, crossing);
  may_miss_ = !download.rule->packages->spells_out(download.package);
}

RegistryCall::~RegistryCall() {
  if (permit_ && permit_->outcome().sent > 0) claim_.note_sent();
}

Decision RegistryCall::reevaluate(const PolicyPtr& policy) {
  for (const Rule& rule : policy->allow.rules()) {
    if (!rule.packages ||
        std::ranges::count(rule.packages->registries, download_.registry->key, &Registry::key) == 0 ||
        rule.packages->check(download_.package) || rule.packages->min_age > download_.min_age()) {
      continue;
    }
    Decision decision = evaluate_rebuilt(*policy, rule, url_.destination, request_, added_);
    if (is_scrubbed_ == false && context_.may_know_secret(url_.destination)) break;
    if (decision.refusal || added_ == (decision.adds != nullptr ? decision.adds->name : "")) return decision;
  }
  return {{Reason::package_not_allowed, "the new policy does not allow this download in the same way"}};
}

// Takes its place among the misses, and then gets its credential or token: asking for that shows the name
// too.
Task<Refusal> RegistryCall::make_ready(const Decision& decision, Substitutions& encodings) {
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
    const RegistryToken token = co_await registry_token(context_, policy_, download_);
    if (token.refusal) co_return token.refusal;
    if (!token.text.empty()) {
      request_.fields.push_back({"Authorization", "Bearer " + std::string(token.text.expose())});
      encodings.push_back({token.text, std::string(token.text.expose().size(), '*')});
      co_return Refusal();
    }
  }
  if (decision.adds != nullptr)
    encodings =
        add_credential(request_, *decision.adds, context_.session.vault(), download_.ecosystem().uses_tokens);
  co_return Refusal();
}

Task<> RegistryCall::relay_to(Client& client) {
  Decision decision =
      evaluate_rebuilt(policy_, *download_.rule, url_.destination, request_, download_.credential);
  for (const Rule* rule : also_) {
    if (decision.allowed() && !is_one_of(rule, decision.rules)) decision.rules.push_back(rule);
  }
  crossing_.rules.clear();
  apply_decision(decision, crossing_);
  crossing_.identity =
      decision.adds != nullptr ? Identity{Identity::Kind::credential, decision.adds->name} : Identity();
  if (decision.adds != nullptr) added_ = decision.adds->name;
  Substitutions encodings;
  if (!crossing_.refusal) crossing_.refusal = co_await make_ready(decision, encodings);
  if (!crossing_.refusal && &policy_ != context_.session.policy().get()) {
    decision = reevaluate(context_.session.policy());
    crossing_.refusal = decision.refusal;
  }
  if (!crossing_.refusal && !added_.empty() && context_.session.vault().entry(added_).is_revoked())
    crossing_.refusal = revoked_credential(added_);
  if (crossing_.refusal) co_return;

  ReplyWatch watch(context_.session, url_.destination, request_, {}, {});
  is_scrubbed_ = !encodings.empty() || context_.may_know_secret(url_.destination);
  if (*is_scrubbed_) watch.scrub_with(std::move(encodings));
  Grant grant{url_.destination,
              std::move(decision.route),
              download_.was_handed_out ? 0 : request_.path().size(),
              std::move(decision.rules),
              0,
              this};
  permit_ = co_await context_.gate.admit(crossing_, std::move(grant));
  if (!permit_) co_return;
  crossing_.refusal = co_await relay(context_, *permit_, client, request_, client, &watch);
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
  if (crossing_.id == 0) co_await context_.gate.refuse(crossing_);
  co_return LookupReply{head.status, std::move(head.fields), std::move(text.bytes())};
}

}  // namespace outgate
