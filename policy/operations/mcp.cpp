// A rule's `mcp_tools`, on the Model Context Protocol's HTTP transport.
#include "base/encoding.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kMcpKind;

namespace {

class McpAccess final : public Condition {
 public:
  explicit McpAccess(const Node& tools) : Condition(kMcpKind) {
    for (const Node& item : tools.items()) tools_.emplace_back(item.text(), Glob::kNoSeparator);
  }

  Decision evaluate(const Request& request, const Body* body) const override;
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override;
  void plan_filters(const Request& /*request*/, const Decision& /*decision*/,
                    FilterPlan& plan) const override {
    plan.listed_tools.insert(plan.listed_tools.end(), tools_.begin(), tools_.end());
  }

 private:
  Decision evaluate_message(const Json& message) const;
  Decision evaluate_tool(std::string_view name) const;

  std::vector<Glob> tools_;
};

void read_tools(const Node& node, Rule& rule) {
  if (const Node* other = node.find("graphql")) other->reject("`graphql` and `mcp_tools` need a rule each");
  rule.conditions.push_back(std::make_shared<McpAccess>(node.require("mcp_tools")));
}

bool is_call(std::string_view method) { return equals_ignoring_case(method, "tools/call"); }

}  // namespace

const RuleKind kMcpKind{"mcp_tools", read_tools};

Decision McpAccess::evaluate(const Request& request, const Body* body) const {
  // These open the server's stream of events, and end the session.
  if (!request.framing.has_body && is_one_of(request.method, std::array{"GET", "HEAD", "DELETE", "OPTIONS"}))
    return {};
  if (request.method != "POST") return Decision::unknown("MCP's messages are sent by POST");
  // A gateway may go by these headers instead of the body.
  Decision decision = is_call(all_values(request.fields, "Mcp-Method"))
                          ? evaluate_tool(all_values(request.fields, "Mcp-Name"))
                          : Decision();
  decision.operation.clear();
  if (media_type(request, decision.refusal).starts_with("multipart/"))
    decision.refusal = unreadable("its Content-Type is not JSON");
  if (body == nullptr) decision.wants = Wants::body;
  if (decision.refusal || body == nullptr) return decision;
  for (const Json& message : body->json(decision.refusal).items()) {
    Decision one = evaluate_message(message);
    if (one.refusal) return one;
    if (decision.operation.size() < kMaxOperationNameLength)
      decision.operation.append(decision.operation.empty() ? "" : ", ").append(one.operation);
  }
  return decision;
}

std::optional<std::string> McpAccess::name_operation(const Request& request, const Body* body) const {
  McpAccess open = *this;
  open.tools_ = {Glob("*", Glob::kNoSeparator)};
  const Decision all = open.evaluate(request, body);
  if (all.refusal || all.wants != Wants::nothing || all.operation.size() >= kMaxOperationNameLength)
    return std::nullopt;
  return all.operation;
}

bool McpAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  if (!claims(request, path)) return false;
  const std::optional<std::string> all = name_operation(request, body);
  if (!all) return true;
  const auto is_named = [&](std::string_view name) {
    return !name.empty() && std::ranges::any_of(tools_, [&](const Glob& tool) {
      return tool.folded().matches(lower(trim(name)));
    });
  };
  return is_named(all_values(request.fields, "Mcp-Name")) ||
         std::ranges::any_of(split_words(*all, ","),
                             [&](std::string_view one) { return is_named(cut(one, "tools/call ").after); });
}

Decision McpAccess::evaluate_message(const Json& message) const {
  Decision decision;
  const Json method = sole_member(message, "method", decision.refusal);
  if (method ? !is_made_of(method.view(), "/-_.$") : !message["result"] && !message["error"])
    return {unreadable("its body is not a JSON-RPC message")};
  decision.operation = method ? method.view().substr(0, kMaxOperationNameLength) : "reply";
  if (!is_call(method.view())) return decision;
  const Json name = sole_member(sole_member(message, "params", decision.refusal), "name", decision.refusal);
  return decision.refusal ? decision : evaluate_tool(name.view());
}

Decision McpAccess::evaluate_tool(std::string_view name) const {
  if (is_made_of(name, "-_./: ") && !contains(name, "..") && any_matches(tools_, name))
    return {.operation = fmt::format("tools/call {}", name)};
  return Decision::refused(fmt::format("no rule allows the tool `{}`", printable(name, 100)),
                           "to allow it, list it under the rule's `mcp_tools`");
}

}  // namespace outgate
