#include "proxy/packages/registry_call.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr double kUsualSeconds = 60;
constexpr double kMaxSeconds = 3600;

std::string_view parameter(std::string_view challenge, std::string_view name) {
  return cut(cut(challenge, fmt::format("{}=\"", name)).after, "\"").before;
}

Task<LookupReply> ask(Context& context, const Policy& policy, const Download& download, const Url& url,
                      Refusal& refusal) {
  Crossing crossing{.kind = CrossingKind::lookup};
  Download own = download;
  own.package.kind = Package::Kind::index;
  const Request plain;
  RegistryCall call(context, policy, own, url, plain, crossing);
  call.count_as_no_miss();
  LookupReply answer = co_await call.ask();
  refusal = crossing.refusal;
  co_return answer;
}

}  // namespace

Task<RegistryToken> registry_token(Context& context, const Policy& policy, const Download& download) {
  Catalog& catalog = context.catalog;
  const Registry& registry = *download.registry;
  RegistryToken result;
  if (catalog.challenges.find(registry.key) == nullptr) {
    const LookupReply answer = co_await ask(context, policy, download, registry.base, result.refusal);
    const std::string_view offer = field_value(answer.fields, "WWW-Authenticate");
    if (result.refusal || answer.status >= 429) co_return result;
    const bool wants_token = answer.status == 401 && lower(offer).starts_with("bearer ");
    catalog.challenges.put(registry.key, {wants_token ? Url::parse(parameter(offer, "realm")) : std::nullopt,
                                          std::string(parameter(offer, "service"))});
  }
  const Catalog::Challenge challenge = *catalog.challenges.find(registry.key);
  if (!challenge.realm) co_return result;

  const std::string key = registry.key + download.package.name;
  if (const Catalog::Token* known = catalog.tokens.find(key);
      known != nullptr && steady_now() < known->expires) {
    result.text = known->text;
    co_return result;
  }
  Url url = *challenge.realm;
  url.target +=
      fmt::format("{}service={}", contains(url.target, "?") ? '&' : '?', percent_encode(challenge.service));
  if (!download.package.name.empty())
    url.target += "&scope=" + percent_encode(fmt::format("repository:{}:pull", download.package.name));
  const LookupReply answer = co_await ask(context, policy, download, url, result.refusal);
  const Json reply = Json::parse(answer.status == 200 ? answer.body : "");
  const std::string text = reply[reply["token"] ? "token" : "access_token"].text();
  // Without one, the registry gives its own refusal.
  if (text.empty() || !std::ranges::all_of(text, is_visible)) co_return result;
  const double seconds = std::clamp(reply["expires_in"].number().value_or(kUsualSeconds), 0.0, kMaxSeconds);
  result.text = Secret(text);
  catalog.tokens.put(key,
                     {result.text, steady_now() + std::chrono::seconds(static_cast<int>(seconds * 0.8))});
  co_return result;
}

}  // namespace outgate
