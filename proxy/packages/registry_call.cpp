#include "proxy/packages/registry_call.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "identity/request_credentials.hpp"
#include "proxy/packages/registry_tokens.hpp"
#include "proxy/pipeline/relay.hpp"

namespace outgate {
namespace {

constexpr size_t kLargestAnswer = kMiB;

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

Verdict RegistryCall::judge_again(const PolicyPtr& policy) {
  for (const Rule& rule : policy->allow.rules()) {
    if (!rule.packages ||
        std::ranges::count(rule.packages->registries, download_.registry->key, &Registry::key) == 0 ||
        rule.packages->check(download_.package) || rule.packages->min_age > download_.min_age()) {
      continue;
    }
    Verdict verdict = judge_rebuilt(*policy, rule, url_.destination, request_, added_);
    if (is_scrubbed_ == false && context_.may_know_secret(url_.destination)) break;
    if (verdict.refusal || added_ == (verdict.adds != nullptr ? verdict.adds->name : "")) return verdict;
  }
  return {{Reason::package_not_allowed, "the new policy does not allow this download in the same way"}};
}

// Takes its place among the misses, and then gets its credential or token: asking for that shows the name
// too.
Task<Refusal> RegistryCall::make_ready(const Verdict& verdict, Substitutions& spellings) {
  if (may_miss_) {
    const std::optional<bool> has_room =
        co_await within(context_.idle(), claim_.take(policy_.limits.package_misses));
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
      spellings.push_back({token.text, std::string(token.text.expose().size(), '*')});
      co_return Refusal();
    }
  }
  if (verdict.adds != nullptr)
    spellings =
        add_credential(request_, *verdict.adds, context_.session.vault(), download_.ecosystem().uses_tokens);
  co_return Refusal();
}

Task<> RegistryCall::relay_to(Client& client) {
  Verdict verdict = judge_rebuilt(policy_, *download_.rule, url_.destination, request_, download_.credential);
  for (const Rule* rule : also_) {
    if (verdict.allowed() && !is_one_of(rule, verdict.rules)) verdict.rules.push_back(rule);
  }
  crossing_.rules.clear();
  apply_verdict(verdict, crossing_);
  crossing_.identity =
      verdict.adds != nullptr ? Identity{Identity::Kind::credential, verdict.adds->name} : Identity();
  if (verdict.adds != nullptr) added_ = verdict.adds->name;
  Substitutions spellings;
  if (!crossing_.refusal) crossing_.refusal = co_await make_ready(verdict, spellings);
  if (!crossing_.refusal && &policy_ != context_.session.policy().get()) {
    verdict = judge_again(context_.session.policy());
    crossing_.refusal = verdict.refusal;
  }
  if (!crossing_.refusal && !added_.empty() && context_.session.vault().entry(added_).is_revoked())
    crossing_.refusal = revoked_credential(added_);
  if (crossing_.refusal) co_return;

  ReplyWatch watch(context_.session, url_.destination, request_, {}, {});
  is_scrubbed_ = !spellings.empty() || context_.may_know_secret(url_.destination);
  if (*is_scrubbed_) watch.scrub_with(std::move(spellings));
  Passage passage{url_.destination,
                  std::move(verdict.route),
                  download_.was_handed_out ? 0 : request_.path().size(),
                  std::move(verdict.rules),
                  0,
                  this};
  permit_ = co_await context_.gate.admit(crossing_, std::move(passage));
  if (!permit_) co_return;
  crossing_.refusal = co_await relay(context_, *permit_, client, request_, client, &watch);
}

void RegistryCall::refuse(const Refusal& refusal) {
  crossing_.refusal = refusal;
  permit_->fail(refusal);
}

Task<Response> RegistryCall::collect(HeldBytes& text, HeldBytes& encoded, Client* waiting) {
  Collector collector(encoded, {}, waiting);
  co_await relay_to(collector);
  if (!permit_ || crossing_.refusal) co_return Response();
  Refusal refusal = collector.refusal();
  if (!refusal && !collector.is_whole()) {
    // The relay has told the user, but had no client to tell.
    crossing_.refusal = permit_->crossing().refusal;
    if (!crossing_.refusal)
      crossing_.refusal = {Reason::upstream_reset, "the registry's reply was not read to its end"};
    co_return Response();
  }
  const std::string coding = all_values(collector.head().fields, "Content-Encoding");
  if (!refusal && !is_identity_coding(coding)) refusal = co_await text.add_decoded(coding, encoded.bytes());
  if (!refusal && is_identity_coding(coding)) text.bytes().swap(encoded.bytes());
  if (refusal) refuse(refusal);
  co_return refusal ? Response() : std::move(collector.head());
}

Task<Answer> RegistryCall::ask() {
  HeldBytes text(context_.session, kLargestAnswer, "the registry's answer");
  HeldBytes encoded(context_.session, kLargestAnswer, "the registry's answer");
  Response head = co_await collect(text, encoded, nullptr);
  if (crossing_.id == 0) co_await context_.gate.refuse(crossing_);
  co_return Answer{head.status, std::move(head.fields), std::move(text.bytes())};
}

}  // namespace outgate
