// A rule's `mcp_tools` and `mcp_methods`, on the Model Context Protocol's HTTP transport.
#include "base/encoding.hpp"
#include "policy/operations/where.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kMcpKind;
extern const RuleKind kMcpMethodsKind;

namespace {

// These start, keep and end a conversation, and name nothing to read or change.
constexpr std::string_view kHandshake =
    "initialize ping server/discover notifications/initialized notifications/cancelled "
    "notifications/progress "
    "notifications/roots/list_changed tools/list";

std::vector<Glob> read_patterns(const Node* list) {
  if (list == nullptr) return {Glob("*", Glob::kNoSeparator)};
  std::vector<Glob> patterns;
  for (const Node& item : list->key() == kMcpKind.key ? list->items() : list->items_or_none())
    patterns.emplace_back(item.text(), Glob::kNoSeparator);
  return patterns;
}

bool is_call(std::string_view method) { return equals_ignoring_case(method, "tools/call"); }

// One message of a request.
struct Message {
  std::string_view method;  // Empty for a reply.
  std::string_view tool;
  Json arguments;
};

class McpAccess final : public Condition {
 public:
  explicit McpAccess(const Node& rule)
      : Condition(kMcpKind),
        tools_(read_patterns(rule.find("mcp_tools"))),
        methods_(read_patterns(rule.find("mcp_methods"))),
        where_(rule),
        names_tools_(rule.find("mcp_tools") != nullptr || !where_.is_empty()),
        names_methods_(rule.find("mcp_methods") != nullptr) {}

  Decision evaluate(const Request& request, const Body* body) const override {
    return read(request, body,
                [this](const Message& message, bool is_whole) { return check(message, is_whole); });
  }
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override {
    return where_.is_empty() ? whole_name(read(request, body, [](const Message&, bool) { return Refusal(); }))
                             : std::nullopt;
  }
  void plan_filters(const Request& /*request*/, const Decision& /*decision*/,
                    FilterPlan& plan) const override {
    plan.listed_tools.insert(plan.listed_tools.end(), tools_.begin(), tools_.end());
  }

 private:
  // Shows each message to `judge`, until one is refused. One that only the headers name is not whole.
  using Judge = std::function<Refusal(const Message&, bool is_whole)>;
  Decision read(const Request& request, const Body* body, const Judge& judge) const;
  Refusal read_message(const Json& json, Message& message) const;
  Refusal check(const Message& message, bool is_whole) const;

  std::vector<Glob> tools_;
  std::vector<Glob> methods_;
  Where where_;
  bool names_tools_;
  bool names_methods_;
};

void read_mcp(const Node& node, Rule& rule) {
  if (const Node* other = node.find("graphql")) other->reject("`graphql` and `mcp_tools` need a rule each");
  if (rule.conditions.empty()) rule.conditions.push_back(std::make_shared<McpAccess>(node));
}

}  // namespace

const RuleKind kMcpKind{"mcp_tools", read_mcp};
const RuleKind kMcpMethodsKind{"mcp_methods", read_mcp};

Decision McpAccess::read(const Request& request, const Body* body, const Judge& judge) const {
  // These open the server's stream of events, and end the session.
  if (!request.framing.has_body && request.upgrade.empty() &&
      is_one_of(request.method, std::array{"GET", "HEAD", "DELETE", "OPTIONS"}))
    return {};
  if (request.method != "POST") return Decision::unknown("MCP's messages are sent by POST");
  // A gateway may go by these headers instead of the body.
  const std::string method = all_values(request.fields, "Mcp-Method"),
                    name = all_values(request.fields, "Mcp-Name");
  Decision decision{method.empty() ? Refusal() : judge({method, name}, false)};
  if (media_type(request, decision.refusal).starts_with("multipart/"))
    decision.refusal = unreadable("its Content-Type is not JSON");
  if (!decision.refusal) decision.refusal = where_.check_query(request);
  if (body == nullptr) decision.wants = Wants::body;
  if (decision.refusal || body == nullptr) return decision;
  for (const Json& json : body->json(decision.refusal).items()) {
    Message message;
    if (Refusal refusal = read_message(json, message)) return {std::move(refusal)};
    if (decision.operation.size() < kMaxOperationNameLength) {
      decision.operation.append(decision.operation.empty() ? "" : ", ")
          .append(message.method.empty()    ? "reply"
                  : is_call(message.method) ? "tools/call "
                                            : message.method.substr(0, kMaxOperationNameLength))
          .append(message.tool.substr(0, kMaxOperationNameLength));
    }
    decision.refusal = judge(message, true);
    if (decision.refusal) break;
  }
  return decision;
}

Refusal McpAccess::read_message(const Json& json, Message& message) const {
  Refusal refusal;
  const Json method = sole_member(json, "method", refusal);
  if (method ? !is_made_of(method.view(), "/-_.$") : !json["result"] && !json["error"])
    return unreadable("its body is not a JSON-RPC message");
  message.method = method.view();
  if (!is_call(message.method)) return refusal;
  const Json parameters = sole_member(json, "params", refusal);
  message.tool = sole_member(parameters, "name", refusal).view();
  if (!where_.is_empty()) message.arguments = sole_member(parameters, "arguments", refusal);
  if (refusal || (is_made_of(message.tool, "-_./: ") && !contains(message.tool, ".."))) return refusal;
  return {Reason::operation_not_allowed,
          fmt::format("no rule allows the tool `{}`", printable(message.tool, 100))};
}

Refusal McpAccess::check(const Message& message, bool is_whole) const {
  if (!is_call(message.method)) {
    if (message.method.empty() || is_word_of(message.method, kHandshake) ||
        any_matches(methods_, message.method))
      return {};
    return {Reason::operation_not_allowed,
            fmt::format("no rule allows the MCP method `{}`", printable(message.method, 100)),
            "to allow it, list it under the rule's `mcp_methods`"};
  }
  if (is_made_of(message.tool, "-_./: ") && !contains(message.tool, "..") &&
      any_matches(tools_, message.tool))
    return is_whole ? where_.check(message.arguments) : Refusal();
  return {Reason::operation_not_allowed,
          fmt::format("no rule allows the tool `{}`", printable(message.tool, 100)),
          "to allow it, list it under the rule's `mcp_tools`"};
}

bool McpAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  if (!claims(request, path)) return false;
  const auto is_among = [](const std::vector<Glob>& patterns, std::string_view name) {
    return std::ranges::any_of(patterns,
                               [&](const Glob& one) { return one.folded().matches(lower(trim(name))); });
  };
  const Decision found = read(request, body, [&](const Message& message, bool is_whole) {
    const bool is_named = is_call(message.method)
                              ? names_tools_ && is_among(tools_, message.tool) &&
                                    (is_whole ? where_.may_match(message.arguments) : where_.is_empty())
                              : names_methods_ && !message.method.empty() &&
                                    !is_word_of(message.method, kHandshake) &&
                                    is_among(methods_, message.method);
    return Refusal{is_named ? Reason::operation_not_allowed : Reason::none};
  });
  return found.refusal || found.wants != Wants::nothing;
}

}  // namespace outgate
