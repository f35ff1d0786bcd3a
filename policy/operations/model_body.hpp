#pragma once

#include "policy/body.hpp"
#include "policy/catalog/service.hpp"
#include "policy/match/glob.hpp"
#include "policy/operations/server_fetch.hpp"

namespace outgate {

// Finds what in a model call would make the provider fetch, store or pass on something.
class ModelBody {
 public:
  // `service` must outlive this.
  ModelBody(const Service& service, unsigned server_fetch, bool has_own_ids);

  Refusal check(const Body& body) const;
  Refusal check_headers(const Fields& fields) const;

 private:
  enum class Role { tools, keyed_tools, fetching, storing, inert, own, id };
  struct FieldRule {
    Role role;
    std::string_view parent;
    std::string_view key;
    std::optional<Glob> value;

    bool is_at(std::string_view above, std::string_view name) const {
      return key == name && (parent == "*" || parent == above);
    }
  };

  class Reader;

  // Each is false once it has set the refusal.
  struct Walk {
    const Body& body;
    Refusal refusal;
  };
  bool walk(const Json& value, std::string_view key, Walk& state) const;
  bool evaluate_member(std::string_view parent, std::string_view key, const Json& value, Walk& state) const;
  bool evaluate_field(const FieldRule& field, std::string_view key, const Json& value, Walk& state) const;
  bool evaluate_tool(const Json& tool, bool is_keyed, Refusal& refusal) const;
  bool may_fetch(Fetch kind, std::string_view what, Refusal& refusal) const;

  unsigned server_fetch_;
  std::vector<Glob> own_tools_;
  std::vector<FieldRule> fields_;
  std::vector<FieldRule> headers_;
};

// From words with spaces between.
std::vector<Glob> globs_of(std::string_view list);

}  // namespace outgate
