#pragma once

#include <vector>

#include "policy/condition.hpp"
#include "policy/match/glob.hpp"
#include "policy/operations/services.hpp"

namespace outgate {

// A `service` rule: a model API's inference calls.
class Inference final : public Operation {
 public:
  Inference(const Service& which, bool server_fetch);

  Ruling evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;

  const Service& service;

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
  bool may_fetch(std::string_view what, Refusal& refusal) const;

  bool server_fetch_;
  std::vector<Glob> reads_, calls_, sockets_, routine_, own_tools_;
  std::vector<FieldRule> fields_;
};

}  // namespace outgate
