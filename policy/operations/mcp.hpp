#pragma once

#include <vector>

#include "policy/condition.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

// A rule's `mcp_tools`, on the Model Context Protocol's HTTP transport.
class McpAccess final : public Operation {
 public:
  McpAccess() : Operation(Kind::mcp) {}

  Ruling evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& /*path*/) const override {
    return !request.upgrade.empty() || request.framing.has_body;
  }

  std::vector<Glob> tools;

 private:
  Ruling evaluate_message(const Json& message) const;
  Ruling evaluate_tool(std::string_view name) const;
};

// Takes other tools out of each list in a server's message or batch. Nothing if that changes nothing.
std::optional<std::string> hide_tools(std::string_view message, const std::vector<Glob>& permitted);

}  // namespace outgate
