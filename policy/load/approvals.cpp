// `ask`, `unlisted` and `approvals`.
#include "base/address_class.hpp"
#include "policy/load/parts.hpp"
#include "policy/operations/git.hpp"
#include "policy/yaml/units.hpp"

namespace outgate {
namespace {

constexpr Duration kLongestTimeout = std::chrono::hours(24);

VerifierSpec read_decider(const Node& node) {
  if (!node.is_map()) node.reject("write `decider: {url: URL}`");
  node.permit_keys({"url", "addresses"}, "`decider`");
  VerifierSpec spec{
      .name = "decider", .location = node.location(), .url = Url::parse(node.require("url").text())};
  if (!spec.url) node.reject("the decider's `url` is not an http or https URL with no user name");
  const Destination& where = spec.url->destination;
  if (where.scheme == Scheme::http && !where.host.is_local())
    node.reject("anyone on the way could answer for this decider; use https, or an address on this machine");
  if (const Node* addresses = node.find("addresses")) spec.addresses = read_ranges(*addresses);
  if (where.host.address()) spec.addresses.emplace_back(*where.host.address());
  return spec;
}

// The first of its rules is for requests, and the second, which names no host, for what is not HTTP.
std::vector<Rule> rules_for_unlisted() {
  Rule any = observing_rule();
  any.location = "unlisted: ask";
  any.asks = true;
  return {any, {.location = any.location, .tunnel = Tunnel::tcp, .is_observer = true, .asks = true}};
}

}  // namespace

Unlisted parse_unlisted(std::string_view text) {
  const std::string word = lower(text);
  if (!is_word_of(word, "deny explain ask")) fail("`unlisted` is `{}`; write deny, explain or ask", text);
  return word == "deny" ? Unlisted::deny : word == "ask" ? Unlisted::ask : Unlisted::explain;
}

void read_approval(const Node& entry, bool has_sources, ApprovalSpec& spec) {
  if (entry.key() == "decider") {
    spec.decider = read_decider(entry);
  } else if (entry.key() == "timeout") {
    spec.timeout = entry.read(parse_duration);
    if (spec.timeout > kLongestTimeout) entry.reject("`timeout` is 24h at most");
  } else {
    if (!has_sources)
      entry.reject("the API runs no command, so it refuses `notify`; follow the session's events");
    for (const Node& word : entry.items()) spec.notify.push_back(word.text());
    if (spec.notify.size() == 1 && contains(spec.notify[0], " ") && !spec.notify[0].starts_with('/'))
      entry.reject(
          "`notify` runs no shell; list the program and each argument, as in [notify-send, Outgate]");
  }
}

void set_asking_apart(PolicyDraft& draft) {
  const auto common = [&] {
    return PolicyDraft{.credentials = draft.credentials,
                       .verifiers = draft.verifiers,
                       .deny = draft.deny,
                       .limits = draft.limits,
                       .known = draft.known};
  };
  if (std::ranges::any_of(draft.allow, &Rule::asks)) {
    PolicyDraft own = common();
    std::ranges::copy_if(draft.allow, std::back_inserter(own.allow), &Rule::asks);
    std::erase_if(draft.allow, std::mem_fn(&Rule::asks));
    // An allow rule for the same requests has a budget of its own.
    for (Rule& rule : own.allow) rule.budget_key.insert(0, "ask");
    draft.asked = std::make_shared<const Policy>(std::move(own));
    draft.verifiers = draft.asked->verifiers;
  }
  if (draft.unlisted != Unlisted::ask) return;
  PolicyDraft any = common();
  any.observing = rules_for_unlisted();
  draft.asked_unlisted = std::make_shared<const Policy>(std::move(any));
}

}  // namespace outgate
