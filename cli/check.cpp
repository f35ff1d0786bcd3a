#include <algorithm>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "identity/slots.hpp"
#include "policy/evaluate/evaluate.hpp"
#include "policy/evaluate/hints.hpp"
#include "policy/validate/validate.hpp"

namespace outgate {
namespace {

std::pair<Destination, Request> parse_request(std::string_view text) {
  const std::vector<std::string_view> words = split_words(text, " \t");
  if (words.empty() || words.size() > 2)
    fail("write 'METHOD URL', such as 'GET https://api.example.com/v1/items'");
  const std::string method = words.size() == 2 ? upper(words.front()) : "GET";
  if (!is_one_of(method, known_methods())) fail("`{}` is not a method that Outgate carries", words.front());
  const std::string_view given = cut(words.back(), "#").before;
  std::optional<Url> url = Url::parse(
      contains(cut(given, "?").before, "://") ? std::string(given) : fmt::format("https://{}", given));
  if (!url) fail("`{}` is not an http or https URL with a valid host, and no user name", given);
  return {url->destination, Request{.method = method, .target = url->target}};
}

Principals parse_principals(const Policy& policy, std::string_view who) {
  if (who == "anonymous") return {};
  if (who == "anyone") return {{Principal()}};
  if (policy.credential(who) != nullptr) return {{Principal{std::string(who)}}};
  const Halves halves = cut(who, ":");
  if (const VerifierSpec* verifier = policy.verifier(halves.before); verifier != nullptr && halves.found) {
    return {{Principal::of_account(policy, *verifier, halves.after)}};
  }
  std::vector<std::string> known = {"anonymous", "anyone"};
  for (const CredentialSpec& credential : policy.credentials) known.push_back(credential.name);
  for (const VerifierSpec& verifier : policy.verifiers) known.push_back(verifier.name + ":ACCOUNT");
  fail("--as: `{}` is not known; this policy has {}", who, join(known, ", "));
}

// Without --as, a credential in the URL's query is a stranger's, unless it is a fixed placeholder.
Principals principals_in(const Policy& policy, const Destination& destination, const Request& request) {
  Principals who;
  for (const Slot& slot : find_slots(request, "", destination, policy, providers_at(policy, destination))) {
    const auto own = std::ranges::find(policy.credentials, slot.token, &CredentialSpec::placeholder);
    who.all.push_back({own == policy.credentials.end() ? "" : own->name});
  }
  return who;
}

int check_request(const Policy& policy, const CheckOptions& options) {
  const auto [destination, request] = about("--request", [&] { return parse_request(*options.request); });
  const Principals who =
      options.as ? parse_principals(policy, *options.as) : principals_in(policy, destination, request);
  const Decision decision = evaluate_request(policy, destination, request, who);
  if (decision.need) {
    fmt::print("depends on whose token the verifier `{}` says it is\n", decision.need->verifier->name);
    return 3;
  }
  if (decision.wants != Wants::nothing) {
    fmt::print("depends on the request's body\n  rule: {}\n", decision.rules.front()->location);
    return 3;
  }
  if (decision.allowed() && decision.asks != nullptr) {
    fmt::print("ask: it is held until someone approves it\n  rule: {}\n", decision.asks->location);
    return 3;
  }
  const std::vector<Download>& downloads = decision.downloads;
  if (!downloads.empty() && downloads.front().must_be_listed()) {
    fmt::print("depends on the registry's metadata for {}\n  rule: {}\n", downloads.front().package.name,
               downloads.front().rule->location);
    return 3;
  }
  if (decision.allowed()) {
    fmt::print("allow{}\n", decision.is_anonymised ? ", with no credential" : "");
  } else {
    fmt::print("deny {}: {}\n", describe(decision.refusal.reason).code, decision.refusal.detail);
  }
  for (const Rule* rule : decision.rules) fmt::print("  rule: {}\n", rule->location);
  if (decision.unlisted && decision.refusal.remedy.empty()) {
    const Hint hint = hint_for(policy, destination, request.method, request.path(), decision.operation);
    if (!hint.rule.empty()) fmt::print("  to allow it: --allow '{}'\n", hint.rule);
    if (!hint.advice.empty()) fmt::print("  {}\n", hint.advice);
  } else if (!decision.refusal.remedy.empty() && decision.refusal.reason != Reason::denied_by_rule) {
    fmt::print("  {}\n", decision.refusal.remedy);
  }
  return decision.allowed() ? 0 : 1;
}

}  // namespace

int check(const CheckOptions& options) {
  if (options.policy.files.empty() && options.policy.profiles.empty() && options.policy.allow.empty() &&
      options.policy.deny.empty() && options.policy.ask.empty()) {
    fail("there is nothing to check; name a policy file: outgate check POLICY");
  }
  const LoadedPolicy loaded = load_policy(options.policy);
  const PolicyPtr& policy = loaded.policy;
  for (const std::string& line : find_pointless_parts(*policy)) fmt::print(stderr, "warning: {}\n", line);
  for (const std::string& line : describe_what_is_given_up(*policy, load_company_proxies(options.proxy)))
    fmt::print(stderr, "note: {}\n", line);
  if (options.request) return check_request(*policy, options);
  if (options.prints) {
    print(print_policy(loaded.inputs));
    return 0;
  }

  const auto written = [](const Policy& one) {
    return static_cast<uint64_t>(std::ranges::count(one.allow.rules(), false, &Rule::is_part));
  };
  fmt::print("valid: {}, {}{}, {}{}\n", count_of(written(*policy), "allow rule"),
             policy->asked ? count_of(written(*policy->asked), "ask rule") + ", " : "",
             count_of(policy->deny.rules().size(), "deny rule"),
             count_of(policy->credentials.size(), "credential"),
             policy->allow.rules().empty() && !policy->asks() ? "; it denies everything" : "");
  return 0;
}

}  // namespace outgate
