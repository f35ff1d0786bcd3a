// A client asks its token endpoint to renew a login. Nothing of that request leaves: it is answered here.
#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "proxy/downstream/replies.hpp"
#include "proxy/pipeline/held_body.hpp"
#include "proxy/pipeline/renewals.hpp"

namespace outgate {
namespace {

std::string client_secret_in(std::string_view body) {
  for (const Parameter& parameter : split_query(body.substr(0, 16 * kKiB), "&")) {
    if (parameter.name == "client_secret") return form_decode(parameter.value);
  }
  return "";
}

}  // namespace

Task<std::optional<Reply>> login_reply(Context& context, const Destination& destination,
                                       const Request& request, HeldBody& held, Crossing& crossing) {
  const PolicyPtr policy = context.session.policy();
  for (const CredentialSpec& spec : policy->credentials) {
    if (spec.login() == nullptr || spec.renewal->url.destination != destination ||
        cut(spec.renewal->url.target, "?").before != request.path())
      continue;
    crossing.refusal = co_await held.read();
    const std::string placeholder = context.session.vault().entry(spec.name).placeholder;
    const std::string refresh = refresh_placeholder_for(placeholder);
    if (!crossing.refusal && !contains(held.bytes(), refresh)) continue;

    crossing.identity = {Identity::Kind::credential, spec.name};
    crossing.operation = "renew a login";
    Renewals::Renewed renewed{crossing.refusal};
    if (!renewed.refusal)
      renewed = co_await context.renewals->renew(spec.name, client_secret_in(held.bytes()));
    crossing.routine = !renewed.refusal;
    crossing.refusal = renewed.refusal
                           ? renewed.refusal
                           : Refusal{Reason::request_not_allowed, "Outgate answered it with placeholders"};
    co_await context.gate.refuse(crossing);
    if (!crossing.routine || context.session.suspension()) co_return refusal_reply(crossing, request, false);
    JsonObject answer;
    answer.text("access_token", placeholder).text("refresh_token", refresh).text("token_type", "Bearer");
    answer.number("expires_in",
                  static_cast<uint64_t>(std::max<int64_t>(1, renewed.life / std::chrono::seconds(1))));
    if (!renewed.scope.empty()) answer.text("scope", context.session.vault().mask(renewed.scope));
    co_return make_reply(request, 200, "OK", "application/json", answer.done());
  }
  co_return std::nullopt;
}

}  // namespace outgate
