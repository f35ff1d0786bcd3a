// A rule's `graphql`.
#include "base/encoding.hpp"
#include "policy/operations/graphql_call.hpp"
#include "policy/operations/where.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kGraphqlKind;

namespace {

using Selected = GraphqlDocument::Selected;

class GraphqlAccess final : public Condition {
 public:
  explicit GraphqlAccess(const Node& rule)
      : Condition(kGraphqlKind), has_paths_(rule.find("paths") != nullptr), where_(rule) {
    for (const Node& item : rule.require("graphql").items())
      item.read([&](std::string_view text) { permit(text); });
    if (!where_.is_empty() && mutations_.empty() && !is_one_of("mutation", types_))
      rule.require("where").reject("`where` reads the arguments of mutations, and this rule has none");
  }

  Decision evaluate(const Request& request, const Body* body) const override {
    return read_graphql(request, body, std::bind_front(&GraphqlAccess::check, this));
  }
  bool claims(const Request& request, const LoosePath& path) const override;
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override {
    return where_.is_empty()
               ? whole_name(read_graphql(request, body, [](const GraphqlCall&) { return Refusal(); }))
               : std::nullopt;
  }
  bool may_claim(const Rule& own, const Rule& other) const override {
    return has_paths_ ? other.may_share_path(own.paths) : Condition::may_claim(own, other);
  }

 private:
  void permit(std::string_view entry);
  Refusal check(const GraphqlCall& call) const;

  bool has_paths_;  // Without them it shares the host with other things.
  Where where_;
  std::vector<std::string> types_;
  std::vector<Glob> mutations_;
};

}  // namespace

const RuleKind kGraphqlKind{"graphql", [](const Node& node, Rule& rule) {
                              rule.conditions.push_back(std::make_shared<GraphqlAccess>(node));
                            }};

void GraphqlAccess::permit(std::string_view entry) {
  const Halves halves = cut(entry, ":");
  const std::string type = lower(halves.before);
  if (!is_word_of(type, "query mutation subscription") ||
      (halves.found && (type != "mutation" || !is_made_of(halves.after, "_*"))))
    fail("`{}` is none of query, mutation, subscription and mutation:FIELD", entry);
  if (halves.found) mutations_.emplace_back(std::string(halves.after), Glob::kNoSeparator);
  if (!halves.found) types_.push_back(type);
}

// Every document has a brace, and so has the `extensions` that names a stored one.
bool GraphqlAccess::claims(const Request& request, const LoosePath& /*path*/) const {
  return !is_safe(request.method) || request.framing.has_body || !request.upgrade.empty() ||
         std::ranges::any_of(split_query(request.query(), "&;"), [&](const Parameter& parameter) {
           return names_part_of_call(parameter.name) &&
                  (has_paths_ || contains(form_decode(request.query()), "{"));
         });
}

bool GraphqlAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  if (!claims(request, path)) return false;
  const Decision found = read_graphql(request, body, [&](const GraphqlCall& call) {
    const bool has_type = is_one_of(call.operation.type, types_);
    const auto is_named = [&](const Selected* field) {
      if (field->name == GraphqlDocument::kUnknownFragment) return has_type || !mutations_.empty();
      if (!has_type && !any_matches(mutations_, field->name)) return false;
      Refusal fault;
      return where_.is_empty() || where_.may_match(call.arguments_of(*field, fault)) || fault;
    };
    const bool is_touched =
        call.operation.type == "mutation" ? std::ranges::any_of(call.top_fields(), is_named) : has_type;
    return Refusal{is_touched ? Reason::operation_not_allowed : Reason::none};
  });
  return found.refusal || found.wants != Wants::nothing;
}

Refusal GraphqlAccess::check(const GraphqlCall& call) const {
  const std::string_view type = call.operation.type;
  const bool is_permitted = is_one_of(type, types_);
  if (type != "mutation") {
    if (is_permitted) return {};
    return {Reason::operation_not_allowed, fmt::format("no rule allows a GraphQL {}", type),
            fmt::format("to allow it, add `{}` to the rule's `graphql`", type)};
  }
  for (const Selected* field : call.top_fields()) {
    if (field->name == "__typename" && (is_permitted || !mutations_.empty())) continue;
    const bool is_known = field->name != GraphqlDocument::kUnknownFragment;
    if (is_known ? !is_permitted && !any_matches(mutations_, field->name)
                 : !is_permitted || !where_.is_empty())
      return {
          Reason::operation_not_allowed,
          fmt::format("no rule allows the GraphQL mutation `{}`", printable(field->name, 60)),
          fmt::format("to allow it, add `mutation:{}` to the rule's `graphql`", printable(field->name, 60))};
    if (where_.is_empty()) continue;
    Refusal refusal;
    const Json arguments = call.arguments_of(*field, refusal);
    if (!refusal) refusal = where_.check(arguments);
    if (refusal) return refusal;
  }
  return {};
}

}  // namespace outgate
