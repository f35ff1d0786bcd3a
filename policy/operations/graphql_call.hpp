// Finds the GraphQL calls in an HTTP request.
#pragma once

#include "policy/body.hpp"
#include "policy/decision.hpp"
#include "policy/operations/graphql_document.hpp"

namespace outgate {

struct GraphqlCall {
  const GraphqlDocument& document;
  const GraphqlDocument::Definition& operation;  // The one that it runs.
  Json variables;
  Refusal variables_fault;  // That matters only to a rule that reads them.
  size_t& room;             // For the arguments of all the request's calls.

  std::vector<const GraphqlDocument::Selected*> top_fields() const {
    return document.fields_of(operation.top);
  }
  Json arguments_of(const GraphqlDocument::Selected& field, Refusal& refusal) const {
    if (variables_fault) refusal = variables_fault;
    return graphql_arguments(field, operation, variables, room, refusal);
  }
};

// Shows each call to `judge`, until one is refused. The decision's `operation` names those that were shown.
Decision read_graphql(const Request& request, const Body* body,
                      const std::function<Refusal(const GraphqlCall&)>& judge);

// Servers also look for a call's parts in the URL, and some let those win.
bool names_part_of_call(std::string_view parameter);

}  // namespace outgate
