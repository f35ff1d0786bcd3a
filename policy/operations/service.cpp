// A `service` rule: a model API's inference calls.
#include "base/handle.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/operations/model_body.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kServiceKind;

namespace {

struct Settings {
  unsigned server_fetch = 0;
  bool has_own_ids = false;
};

class Inference final : public Condition, NonMovable {
 public:
  Inference(Service which, Settings settings);

  Decision evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;
  // A body that has been freed was judged for its path, so the paths must be the same too.
  bool takes_bodies_of(const Condition& other) const override {
    const auto* same = dynamic_cast<const Inference*>(&other);
    return same != nullptr && same->service_.digest == service_.digest &&
           (same->settings_.server_fetch & ~settings_.server_fetch) == 0 &&
           (same->settings_.has_own_ids || !settings_.has_own_ids);
  }
  void add_paths(Rule& rule) const;

 private:
  // Paths whose bodies have one form.
  struct Api {
    std::vector<Glob> reads, calls, sockets;
    ModelBody bodies;
  };

  Service service_;
  Settings settings_;
  std::string given_ids_;
  std::vector<Glob> routine_;
  std::vector<Api> apis_;
};

void add_service(const Service& general, std::string_view owner, Settings settings, Rule& rule) {
  const std::string_view key = general.owner_key();
  if (!owner.empty() && key.empty())
    fail("the service `{}` takes no resource, project or account", general.name);
  if (!owner.empty() && !is_made_of(owner, contains(general.hosts, "{") ? "-" : "-_.:"))
    fail("`{}` is not the name of one {}; write the name alone, with no wildcard", owner, key);
  Service service = general.for_owner(owner);
  const bool is_owned_by_host = contains(general.hosts, "{");
  if (is_owned_by_host && !std::ranges::all_of(rule.hosts, &HostPattern::is_exact))
    fail("anyone can own a {} of `{}`; name your own, with no wildcard", key, general.name);
  if (service.calls.empty() || (is_owned_by_host && owner.empty() && rule.hosts.empty())) {
    fail(
        "anyone can own a {0} of `{1}`, so the rule must name yours: {{service: {1}, {0}: NAME}}, or "
        "service:{1}/NAME",
        key, general.name);
  }
  if (rule.hosts.empty()) {
    add_secure_hosts(service.hosts, rule.hosts);
    // A built-in wildcard is known to be the provider's own.
    rule.unsafe_wildcard = general.is_built_in && contains(service.hosts, "*");
  }
  if (rule.hosts.empty()) fail("the service `{}` has no `host`; give it or this rule one", general.name);
  rule.methods = {"GET", "POST"};
  rule.websocket = true;
  const auto inference = std::make_shared<Inference>(std::move(service), settings);
  inference->add_paths(rule);
  rule.conditions.push_back(inference);
}

void read_service(const Node& node, Rule& rule) {
  if (const Node* hosts = node.find("host")) {
    for (const Node& host : hosts->items()) host.read([&](std::string_view text) { rule.add_host(text); });
  }
  const Node* fetch = node.find("server_fetch");
  const Node* own_ids = node.find("own_ids");
  const Settings settings{fetch != nullptr ? read_server_fetch(*fetch) : 0,
                          own_ids != nullptr && own_ids->boolean()};
  const Node& name = node.require("service");
  const Service& service =
      *name.read([&](std::string_view text) { return &rule.known->require_service(text); });
  std::string owner;
  for (const std::string_view key : split_words(kOwnerKeys, " ")) {
    const Node* given = node.find(key);
    if (given == nullptr) continue;
    if (key != service.owner_key())
      given->reject(fmt::format("the service `{}` takes no `{}`", service.name, key));
    owner = given->text();
  }
  if (settings.has_own_ids && service.ids.empty())
    own_ids->reject(
        fmt::format("`own_ids` has no effect, since the service `{}` has no `ids`", service.name));
  name.locate([&] { add_service(service, owner, settings, rule); });
}

void read_short_service(std::string_view text, Rule& rule) {
  const Halves halves = cut(text, "/");
  add_service(rule.known->require_service(halves.before), halves.after, {}, rule);
}

}  // namespace

const RuleKind kServiceKind{
    .key = "service",
    .read = read_service,
    .own_keys =
        "service server_fetch own_ids host resource project account as credential addresses to upload",
    .read_short = read_short_service,
    .max_rules = 10'000,
    .needs_credential = true};

Inference::Inference(Service which, Settings settings)
    : Condition(kServiceKind),
      service_(std::move(which)),
      settings_(settings),
      routine_(globs_of(service_.routine)) {
  const auto add = [&](const Service& one) {
    apis_.push_back({globs_of(one.reads),
                     globs_of(one.calls),
                     globs_of(one.sockets),
                     {one, settings.server_fetch, settings.has_own_ids}});
    if (settings.has_own_ids) given_ids_ += one.given_ids + ' ';
  };
  add(service_);
  std::ranges::for_each(service_.also, add);
  given_ids = given_ids_;
  service = service_.name;
  login_advice = service_.how_to_log_in;
  routine_hosts = service_.routine_hosts;
  stand_ins = service_.stand_ins;
}

void Inference::add_paths(Rule& rule) const {
  for (const Api& api : apis_) {
    for (const std::vector<Glob>* paths : {&api.reads, &api.calls, &api.sockets}) {
      for (const Glob& path : *paths) rule.add_path(path.text());
    }
  }
}

Decision Inference::evaluate(const Request& request, const Body* body) const {
  const bool is_socket = request.upgrade == kWebSocket;
  const bool is_read = !is_socket && (request.method == "GET" || request.method == "HEAD");
  const auto api = std::ranges::find_if(apis_, [&](const Api& one) {
    return all_readings_match(is_socket ? one.sockets : is_read ? one.reads : one.calls, request.path());
  });
  if (!(is_socket || is_read || request.method == "POST") || api == apis_.end()) {
    Decision decision =
        Decision::unknown("only inference is allowed here, and no storage or other use of the account");
    decision.refusal.is_routine = all_readings_match(routine_, request.path());
    return decision;
  }
  Decision decision{.refusal = apis_.front().bodies.check_headers(request.fields),
                    .operation = fmt::format("service {}", service_.name)};
  if (!decision.refusal) decision.refusal = api->bodies.check_headers(request.fields);
  if (!is_socket && !is_read && !decision.refusal) {
    const std::string type = media_type(request, decision.refusal);
    if (type.starts_with("multipart/") || (service_.reads_forms && type != "application/json"))
      decision.refusal = unreadable("its Content-Type is not application/json");
    if (body == nullptr) decision.wants = Wants::body;
  }
  if (body == nullptr || is_read || decision.refusal) return decision;
  decision.refusal = api->bodies.check(*body);
  return decision;
}

bool Inference::claims(const Request& request, const LoosePath& path) const {
  return std::ranges::any_of(apis_, [&](const Api& api) {
    if (!request.upgrade.empty()) return path.matches(api.sockets) || path.matches(api.calls);
    return !is_safe(request.method) && path.matches(api.calls);
  });
}

}  // namespace outgate
