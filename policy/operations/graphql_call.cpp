#include "policy/operations/graphql_call.hpp"

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "policy/condition.hpp"

namespace outgate {
namespace {

Refusal persisted() {
  return unreadable("it names a persisted query, which cannot be read; send the query's text");
}

bool names_variables(const Parameter& parameter) {
  return plain_parameter_name(form_decode(parameter.name)) == "variables";
}

class CallReader {
 public:
  using Judge = std::function<Refusal(const GraphqlCall&)>;
  CallReader(const Request& request, const Judge& judge) : request_(request), judge_(judge) {}

  Refusal read_url();
  Refusal read_body(const Body& body, std::string_view type);

  std::string operation;

 private:
  Refusal read_object(const Json& call);
  Refusal read_document(std::string_view text, std::string_view chosen, const Json& extensions,
                        const Json& variables);

  const Request& request_;
  const Judge& judge_;
  Refusal variables_fault_;
  size_t tokens_ = 0;
  size_t room_ = size_t{64} << 20;
};

Refusal CallReader::read_url() {
  std::map<std::string_view, std::string> parts;
  for (const Parameter& parameter : split_query(request_.query(), "&")) {
    if (names_variables(parameter) && (parameter.name != "variables" ||
                                       !parts.emplace(parameter.name, form_decode(parameter.value)).second))
      variables_fault_ = unreadable("its URL has `variables` twice, or in another spelling");
    if (!names_part_of_call(parameter.name)) continue;
    if (!is_word_of(parameter.name, "query operationName extensions")) return persisted();
    if (!parts.emplace(parameter.name, form_decode(parameter.value)).second)
      return unreadable("its URL repeats a parameter");
  }
  if (contains(request_.query(), ";")) return unreadable("its URL has a `;`, at which some servers split it");
  Refusal refusal;
  const Json extensions = parts["extensions"].empty() ? Json() : Body(parts["extensions"]).json(refusal);
  const Json variables =
      parts["variables"].empty() ? Json() : Body(parts["variables"]).json(variables_fault_);
  return refusal ? refusal : read_document(parts["query"], parts["operationName"], extensions, variables);
}

Refusal CallReader::read_body(const Body& body, std::string_view type) {
  if (std::ranges::any_of(split_query(request_.query(), "&;"), names_variables))
    variables_fault_ = unreadable("it has `variables` in the URL, and its call in the body");
  if (type == "application/graphql") return read_document(body.bytes(), "", {}, {});
  if (type != "application/json" && type != "application/graphql+json")
    return unreadable("its Content-Type is neither application/json nor application/graphql");
  Refusal refusal;
  for (const Json& call : body.json(refusal).items()) {
    if (!refusal) refusal = read_object(call);
  }
  return refusal || !operation.empty() ? refusal : unreadable("its batch is empty");
}

Refusal CallReader::read_object(const Json& call) {
  for (const auto& [key, value] : call.members()) {
    if (names_part_of_call(key) && !is_word_of(key, "query operationName extensions")) return persisted();
    if (!is_word_of(key, "query operationName variables extensions"))
      return unreadable(
          fmt::format("its body has the key `{}`, which is no part of a GraphQL call", printable(key, 40)));
  }
  const Json chosen = call["operationName"];
  if (!chosen.is_null() && !chosen.is_string()) return unreadable("its `operationName` is not a string");
  return read_document(call["query"].view(), chosen.view(), call["extensions"], call["variables"]);
}

Refusal CallReader::read_document(std::string_view text, std::string_view chosen, const Json& extensions,
                                  const Json& variables) {
  Refusal refusal;
  // A hash may stand beside the text that it is the hash of.
  const Json stored = sole_member(extensions, "persistedQuery", refusal);
  if (text.empty() || extensions.is_string() ||
      (stored && sole_member(stored, "sha256Hash", refusal).view() != sha256_hex(text)))
    return persisted();
  const GraphqlDocument document = GraphqlDocument::parse(text, tokens_);
  if (!document.fault.empty()) refusal = unreadable(fmt::format("its query {}", document.fault));
  if (refusal) return refusal;
  if (chosen.empty() && document.operations.size() > 1)
    return unreadable("it has several operations, and no `operationName`");
  const auto found = chosen.empty()
                         ? document.operations.begin()
                         : std::ranges::find(document.operations, chosen, &GraphqlDocument::Definition::name);
  if (found == document.operations.end())
    return unreadable("its `operationName` names none of its operations");

  const GraphqlCall call{document, *found, variables, variables_fault_, room_};
  const auto add = [&](std::string_view separator, std::string_view word) {
    if (operation.size() < kMaxOperationNameLength)
      operation.append(operation.empty() ? "" : separator).append(word.substr(0, kMaxOperationNameLength));
  };
  add(", ", found->type);
  for (const GraphqlDocument::Selected* field : call.top_fields()) {
    if (found->type == "mutation") add(" ", field->name);
  }
  return judge_(call);
}

}  // namespace

bool names_part_of_call(std::string_view parameter) {
  std::string folded;
  fold_key(trim(cut(form_decode(parameter), "[").before), folded);
  return is_word_of(folded,
                    "query operationname extensions id docid documentid queryid hash json operations");
}

Decision read_graphql(const Request& request, const Body* body,
                      const std::function<Refusal(const GraphqlCall&)>& judge) {
  if (!request.upgrade.empty()) return {unreadable("GraphQL over a WebSocket cannot be judged")};
  const bool is_in_url = request.method == "GET" || request.method == "HEAD";
  if (!is_in_url && request.method != "POST") return Decision::unknown("GraphQL is sent by GET or POST");
  Decision decision;
  const std::string type = is_in_url ? "" : media_type(request, decision.refusal);
  if (!is_in_url &&
      std::ranges::any_of(split_query(request.query(), "&;"), names_part_of_call, &Parameter::name))
    decision.refusal = unreadable("it has part of its GraphQL call in the URL, and part in the body");
  if (!is_in_url && body == nullptr) decision.wants = Wants::body;
  if (decision.refusal || decision.wants != Wants::nothing) return decision;
  CallReader reader(request, judge);
  decision.refusal = is_in_url ? reader.read_url() : reader.read_body(*body, type);
  decision.operation = std::move(reader.operation);
  return decision;
}

}  // namespace outgate
