// A rule's `graphql`.
#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "policy/operations/graphql_document.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kGraphqlKind;

namespace {

class GraphqlAccess final : public Condition {
 public:
  explicit GraphqlAccess(const Node& rule)
      : Condition(kGraphqlKind), has_paths_(rule.find("paths") != nullptr) {
    for (const Node& item : rule.require("graphql").items())
      item.read([&](std::string_view text) { permit(text); });
  }

  Decision evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;
  std::optional<std::string> name_operation(const Request& request, const Body* body) const override;
  bool may_claim(const Rule& own, const Rule& other) const override {
    return has_paths_ ? other.may_share_path(own.paths) : Condition::may_claim(own, other);
  }

 private:
  void permit(std::string_view entry);
  Decision evaluate_url(const Request& request) const;
  Decision evaluate_object(const Json& call, size_t& tokens) const;
  Decision evaluate_document(std::string_view text, std::string_view chosen, const Json& extensions,
                             size_t& tokens) const;

  bool has_paths_;  // Without them it shares the host with other things.
  std::vector<std::string> types_;
  std::vector<Glob> mutations_;
};

// Servers also look for a call's parts in the URL, and some let those win.
bool names_part_of_call(std::string_view parameter) {
  std::string folded;
  fold_key(trim(cut(form_decode(parameter), "[").before), folded);
  return is_word_of(folded,
                    "query operationname extensions id docid documentid queryid hash json operations");
}

Decision persisted() {
  return {unreadable("it names a persisted query, which cannot be read; send the query's text")};
}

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

std::optional<std::string> GraphqlAccess::name_operation(const Request& request, const Body* body) const {
  GraphqlAccess open = *this;
  open.types_ = {"query", "mutation", "subscription"};
  const Decision all = open.evaluate(request, body);
  if (all.refusal || all.wants != Wants::nothing || all.operation.size() >= kMaxOperationNameLength)
    return std::nullopt;
  return all.operation;
}

bool GraphqlAccess::touches(const Request& request, const LoosePath& path, const Body* body) const {
  if (!claims(request, path)) return false;
  const std::optional<std::string> all = name_operation(request, body);
  if (!all) return true;
  const auto is_named = [&](std::string_view field) {
    return !mutations_.empty() && (field == "..." || any_matches(mutations_, field));
  };
  return std::ranges::any_of(split_words(*all, ","), [&](std::string_view one) {
    const Halves halves = cut(one, " ");
    return is_one_of(halves.before, types_) || std::ranges::any_of(split_words(halves.after, " "), is_named);
  });
}

Decision GraphqlAccess::evaluate(const Request& request, const Body* body) const {
  if (!request.upgrade.empty()) return {unreadable("GraphQL over a WebSocket cannot be judged")};
  if (request.method == "GET" || request.method == "HEAD") return evaluate_url(request);
  if (request.method != "POST") return Decision::unknown("GraphQL is sent by GET or POST");
  Decision decision;
  const std::string type = media_type(request, decision.refusal);
  if (std::ranges::any_of(split_query(request.query(), "&;"), names_part_of_call, &Parameter::name))
    decision.refusal = unreadable("it has part of its GraphQL call in the URL, and part in the body");
  if (body == nullptr) decision.wants = Wants::body;
  if (decision.refusal || body == nullptr) return decision;
  size_t tokens = 0;
  if (type == "application/graphql") return evaluate_document(body->bytes(), "", {}, tokens);
  if (type != "application/json" && type != "application/graphql+json")
    return {unreadable("its Content-Type is neither application/json nor application/graphql")};

  for (const Json& call : body->json(decision.refusal).items()) {
    Decision one = evaluate_object(call, tokens);
    if (one.refusal) return one;
    if (decision.operation.size() < kMaxOperationNameLength)
      decision.operation.append(decision.operation.empty() ? "" : ", ").append(one.operation);
  }
  if (!decision.refusal && decision.operation.empty()) decision.refusal = unreadable("its batch is empty");
  return decision;
}

Decision GraphqlAccess::evaluate_url(const Request& request) const {
  std::map<std::string_view, std::string> parts;
  for (const Parameter& parameter : split_query(request.query(), "&")) {
    if (!names_part_of_call(parameter.name)) continue;
    if (!is_word_of(parameter.name, "query operationName extensions")) return persisted();
    if (!parts.emplace(parameter.name, form_decode(parameter.value)).second)
      return {unreadable("its URL repeats a parameter")};
  }
  if (contains(request.query(), ";"))
    return {unreadable("its URL has a `;`, at which some servers split it")};
  Decision decision;
  const Json extensions =
      parts["extensions"].empty() ? Json() : Body(parts["extensions"]).json(decision.refusal);
  size_t tokens = 0;
  return decision.refusal ? decision
                          : evaluate_document(parts["query"], parts["operationName"], extensions, tokens);
}

Decision GraphqlAccess::evaluate_object(const Json& call, size_t& tokens) const {
  for (const auto& [key, value] : call.members()) {
    if (names_part_of_call(key) && !is_word_of(key, "query operationName extensions")) return persisted();
    if (!is_word_of(key, "query operationName variables extensions"))
      return {unreadable(
          fmt::format("its body has the key `{}`, which is no part of a GraphQL call", printable(key, 40)))};
  }
  const Json chosen = call["operationName"];
  if (!chosen.is_null() && !chosen.is_string()) return {unreadable("its `operationName` is not a string")};
  return evaluate_document(call["query"].view(), chosen.view(), call["extensions"], tokens);
}

Decision GraphqlAccess::evaluate_document(std::string_view text, std::string_view chosen,
                                          const Json& extensions, size_t& tokens) const {
  Decision decision;
  // A hash may stand beside the text that it is the hash of.
  const Json stored = sole_member(extensions, "persistedQuery", decision.refusal);
  if (text.empty() || extensions.is_string() ||
      (stored && sole_member(stored, "sha256Hash", decision.refusal).view() != sha256_hex(text)))
    return persisted();
  const GraphqlDocument document = GraphqlDocument::parse(text, tokens);
  if (!document.fault.empty()) decision.refusal = unreadable(fmt::format("its query {}", document.fault));
  if (decision.refusal) return decision;
  if (chosen.empty() && document.operations.size() > 1)
    return {unreadable("it has several operations, and no `operationName`")};
  const auto operation =
      chosen.empty() ? document.operations.begin()
                     : std::ranges::find(document.operations, chosen, &GraphqlDocument::Definition::name);
  if (operation == document.operations.end())
    return {unreadable("its `operationName` names none of its operations")};

  decision.operation = operation->type;
  const bool is_permitted = is_one_of(operation->type, types_);
  if (operation->type != "mutation") {
    return is_permitted ? decision
                        : Decision::refused(
                              fmt::format("no rule allows a GraphQL {}", operation->type),
                              fmt::format("to allow it, add `{}` to the rule's `graphql`", operation->type));
  }
  for (const std::string_view field : document.root_fields(*operation)) {
    if (decision.operation.size() < kMaxOperationNameLength) decision.operation.append(" ").append(field);
    if (is_permitted || (field == "__typename" && !mutations_.empty()) ||
        (field != "..." && any_matches(mutations_, field)))
      continue;
    return Decision::refused(
        fmt::format("no rule allows the GraphQL mutation `{}`", printable(field, 60)),
        fmt::format("to allow it, add `mutation:{}` to the rule's `graphql`", printable(field, 60)));
  }
  return decision;
}

}  // namespace outgate
