// A `service` rule: a model API's inference calls.
#include "base/encoding.hpp"
#include "policy/operations/server_fetch.hpp"
#include "policy/operations/services.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kServiceKind;

namespace {

class Inference final : public Condition {
 public:
  Inference(const Service& which, unsigned server_fetch);

  Decision evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;
  bool takes_bodies_of(const Condition& other) const override {
    const auto* same = dynamic_cast<const Inference*>(&other);
    return same != nullptr && &same->service_ == &service_ && (same->server_fetch_ & ~server_fetch_) == 0;
  }

 private:
  enum class Role { tools, fetching, storing, inert };
  struct FieldRule {
    Role role;
    std::string_view parent;
    std::string_view key;
    std::optional<Glob> value;
  };

  // Each is false once it has set the refusal.
  bool walk(const Json& value, std::string_view key, Refusal& refusal) const;
  bool evaluate_member(std::string_view parent, std::string_view key, const Json& value,
                       Refusal& refusal) const;
  bool evaluate_tool(const Json& tool, Refusal& refusal) const;
  bool may_fetch(Fetch kind, std::string_view what, Refusal& refusal) const;

  const Service& service_;
  unsigned server_fetch_;
  std::vector<Glob> reads_, calls_, sockets_, routine_, own_tools_;
  std::vector<FieldRule> fields_;
};

void add_service(std::string_view name, unsigned server_fetch, Rule& rule) {
  const Service& service = require_service(name);
  if (rule.hosts.empty()) add_secure_hosts(service.hosts, rule.hosts);
  for (const std::string_view list : {service.reads, service.calls, service.sockets}) {
    for (const std::string_view path : split_words(list, " ")) rule.add_path(path);
  }
  rule.methods = {"GET", "POST"};
  rule.websocket = true;
  rule.conditions.push_back(std::make_shared<Inference>(service, server_fetch));
}

void read_service(const Node& node, Rule& rule) {
  if (const Node* hosts = node.find("host")) {
    for (const Node& host : hosts->items()) host.read([&](std::string_view text) { rule.add_host(text); });
  }
  const Node* fetch = node.find("server_fetch");
  const unsigned server_fetch = fetch != nullptr ? read_server_fetch(*fetch) : 0;
  node.require("service").read([&](std::string_view name) { add_service(name, server_fetch, rule); });
}

std::vector<Glob> globs_of(std::string_view list) {
  std::vector<Glob> globs;
  for (const std::string_view word : split_words(list, " ")) globs.emplace_back(std::string(word), '/');
  return globs;
}

bool is_set(const Json& value) {
  return !value.is_null() && value.boolean() != false && !(value.is_array() && value.items().empty());
}

bool names_a_url(std::string_view key) {
  if (key.ends_with('s')) key.remove_suffix(1);
  return key.ends_with("url") || key.ends_with("uri");
}

bool is_mcp_address(std::string_view parent, std::string_view key) {
  return key == "url" ? parent == "mcpservers" || parent == "streamablehttptransport"
                      : key == "serverurl" && parent == "tools";
}

// Two of OpenAI's tools reach nothing if they are told not to.
bool is_confined(const Json& tool, std::string_view type, Refusal& refusal) {
  if (type == "web_search") return sole_member(tool, "external_web_access", refusal).boolean() == false;
  return type == "shell" &&
         sole_member(sole_member(tool, "environment", refusal), "type", refusal).text() == "local";
}

}  // namespace

const RuleKind kServiceKind{
    .key = "service",
    .read = read_service,
    .own_keys = "service server_fetch host as credential addresses to upload",
    .read_short = [](std::string_view name, Rule& rule) { add_service(name, 0, rule); },
    .max_rules = 10'000,
    .needs_credential = true};

Inference::Inference(const Service& which, unsigned server_fetch)
    : Condition(kServiceKind),
      service_(which),
      server_fetch_(server_fetch),
      reads_(globs_of(which.reads)),
      calls_(globs_of(which.calls)),
      sockets_(globs_of(which.sockets)),
      routine_(globs_of(which.routine)),
      own_tools_(globs_of(which.own_tools)) {
  const auto add = [this](Role role, std::string_view list) {
    for (const std::string_view word : split_words(list, " ")) {
      const Halves value = cut(word, "="), field = cut(value.before, "/");
      fields_.push_back({role, field.before, field.after});
      if (value.found) fields_.back().value.emplace(std::string(value.after), Glob::kNoSeparator);
    }
  };
  add(Role::tools, which.tools);
  add(Role::fetching, which.fetching);
  add(Role::storing, which.storing);
  add(Role::inert, which.inert);
  login_advice = which.how_to_log_in;
  routine_hosts = which.routine_hosts;
  stand_ins = which.stand_ins;
}

Decision Inference::evaluate(const Request& request, const Body* body) const {
  const bool is_socket = request.upgrade == kWebSocket;
  const bool is_read = !is_socket && (request.method == "GET" || request.method == "HEAD");
  const std::vector<Glob>& paths = is_socket ? sockets_ : is_read ? reads_ : calls_;
  if (!(is_socket || is_read || request.method == "POST") || !all_readings_match(paths, request.path())) {
    Decision decision =
        Decision::unknown("only inference is allowed here, and no storage or other use of the account");
    decision.refusal.is_routine = all_readings_match(routine_, request.path());
    return decision;
  }
  Decision decision{.operation = fmt::format("service {}", service_.name)};
  if (!is_socket && !is_read) {
    const std::string type = media_type(request, decision.refusal);
    if (type.starts_with("multipart/") || (service_.reads_forms && type != "application/json"))
      decision.refusal = unreadable("its Content-Type is not application/json");
    if (body == nullptr) decision.wants = Wants::body;
  }
  if (body == nullptr || is_read || decision.refusal) return decision;
  const Json root = body->json(decision.refusal);
  if (root && !root.is_object()) decision.refusal = unreadable("its body is not a JSON object");
  if (!decision.refusal) walk(root, "", decision.refusal);
  return decision;
}

bool Inference::claims(const Request& request, const LoosePath& path) const {
  if (!request.upgrade.empty()) return path.matches(sockets_) || path.matches(calls_);
  return !is_safe(request.method) && path.matches(calls_);
}

bool Inference::may_fetch(Fetch kind, std::string_view what, Refusal& refusal) const {
  if ((server_fetch_ & kind) != 0) return true;
  refusal = {Reason::operation_not_allowed,
             fmt::format("{} would make the provider fetch or run something on the sandbox's behalf", what),
             fmt::format("to allow that, give the rule `server_fetch: {}` in a policy file",
                         server_fetch_text(server_fetch_ | kind))};
  return false;
}

bool Inference::walk(const Json& value, std::string_view key, Refusal& refusal) const {
  if (value.is_string())
    return !names_a_url(key) || value.view().starts_with("data:") ||
           may_fetch(kUrls, "a URL in its body", refusal);
  const auto visit = [&, is_list = value.is_array()](std::string_view name, const Json& inner) {
    return is_list ? walk(inner, key, refusal) : evaluate_member(key, name, inner, refusal);
  };
  return value.all_of(std::cref(visit));
}

bool Inference::evaluate_member(std::string_view parent, std::string_view key, const Json& value,
                                Refusal& refusal) const {
  std::string folded;
  fold_key(key, folded);
  for (const FieldRule& field : fields_) {
    if (field.key != folded || (field.parent != "*" && field.parent != parent) || !is_set(value)) continue;
    // A tuned model's name goes on with words of its owner's.
    const std::string_view text =
        value.view().starts_with("ft:") ? cut(value.view().substr(3), ":").before : value.view();
    if (field.value && !(field.value->text() == "object" ? value.is_object()
                                                         : field.value->matches(lower(text.substr(0, 256)))))
      continue;
    if (field.role == Role::inert) return true;
    if (field.role == Role::storing)
      refusal = {Reason::operation_not_allowed,
                 fmt::format("`{}` asks the provider to store it or pass it on", printable(key, 40))};
    if (field.role == Role::fetching)
      may_fetch(fetch_of(field.value ? lower(text.substr(0, 256)) : folded),
                fmt::format("`{}`", printable(key, 40)), refusal);
    if (field.role == Role::tools &&
        !std::ranges::all_of(value.items(), [&](const Json& tool) { return evaluate_tool(tool, refusal); }))
      return false;
    if (refusal) return false;
  }
  if (value.is_string() && is_mcp_address(parent, folded))
    return may_fetch(kMcp, "an MCP server's URL", refusal);
  // No key folds to this, so nothing below can pass for the top.
  return walk(value, folded.empty() ? "_" : std::string_view(folded), refusal);
}

bool Inference::evaluate_tool(const Json& tool, Refusal& refusal) const {
  const auto permits = [&](std::string_view kind) {
    return any_matches(own_tools_, kind.substr(0, 256)) || is_confined(tool, kind, refusal) ||
           may_fetch(fetch_of(kind), fmt::format("the tool `{}`", printable(kind, 60)), refusal);
  };
  if (!tool.is_object()) return permits(tool.view());
  if (!service_.names_tools_by_key) {
    const Json type = sole_member(tool, "type", refusal);
    return (type.is_null() || permits(type.view())) && !refusal;
  }
  std::string folded;
  return tool.all_of([&](std::string_view key, const Json& settings) {
    fold_key(key, folded);
    return settings.is_null() || permits(folded);
  });
}

}  // namespace outgate
