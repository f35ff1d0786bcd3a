#include "policy/operations/mcp.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

bool is_call(std::string_view method) { return equals_ignoring_case(method, "tools/call"); }

}  // namespace

Ruling McpAccess::evaluate(const Request& request, const Body* body) const {
  // These open the server's stream of events, and end the session.
  if (!request.framing.has_body && is_one_of(request.method, std::array{"GET", "HEAD", "DELETE", "OPTIONS"}))
    return {};
  if (request.method != "POST") return Ruling::unknown("MCP's messages are sent by POST");
  // A gateway may go by these headers instead of the body.
  Ruling ruling = is_call(all_values(request.fields, "Mcp-Method"))
                      ? evaluate_tool(all_values(request.fields, "Mcp-Name"))
                      : Ruling();
  ruling.name.clear();
  if (media_type(request, ruling.refusal).starts_with("multipart/"))
    ruling.refusal = unreadable("its Content-Type is not JSON");
  if (body == nullptr) ruling.wants = Wants::body;
  if (ruling.refusal || body == nullptr) return ruling;
  for (const Json& message : body->json(ruling.refusal).items()) {
    Ruling one = evaluate_message(message);
    if (one.refusal) return one;
    if (ruling.name.size() < kMaxOperationNameLength)
      ruling.name.append(ruling.name.empty() ? "" : ", ").append(one.name);
  }
  return ruling;
}

Ruling McpAccess::evaluate_message(const Json& message) const {
  Ruling ruling;
  const Json method = sole_member(message, "method", ruling.refusal);
  if (method ? !is_made_of(method.view(), "/-_.$") : !message["result"] && !message["error"])
    return {unreadable("its body is not a JSON-RPC message")};
  ruling.name = method ? method.view().substr(0, kMaxOperationNameLength) : "reply";
  if (!is_call(method.view())) return ruling;
  const Json name = sole_member(sole_member(message, "params", ruling.refusal), "name", ruling.refusal);
  return ruling.refusal ? ruling : evaluate_tool(name.view());
}

Ruling McpAccess::evaluate_tool(std::string_view name) const {
  if (is_made_of(name, "-_./: ") && !contains(name, "..") && any_matches(tools, name))
    return {.name = fmt::format("tools/call {}", name)};
  return Ruling::refused(fmt::format("no rule allows the tool `{}`", printable(name, 100)),
                         "to allow it, list it under the rule's `mcp_tools`");
}

std::optional<std::string> hide_tools(std::string_view message, const std::vector<Glob>& permitted) {
  if (message.starts_with("\xef\xbb\xbf")) message.remove_prefix(3);
  const Json root = contains(message, "tools") ? Json::parse_leniently(message) : Json();
  bool changed = false;
  for (const Json& one : root.items()) {
    one["result"]["tools"].keep_items([&](const Json& tool) {
      const bool stays = any_matches(permitted, tool["name"].view());
      changed = changed || !stays;
      return stays;
    });
  }
  return changed ? std::optional(root.dump()) : std::nullopt;
}

}  // namespace outgate
