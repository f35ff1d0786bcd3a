// The parts of a GraphQL document (October 2021, section 2) that say what it would do.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/reason.hpp"

namespace outgate {

struct GraphqlDocument {
  struct Selected;
  // A selection set, with inline fragments merged into it.
  struct Selections {
    std::vector<Selected> fields;
    std::vector<std::string_view> spreads;

    bool is_empty() const;
  };
  struct Selected {
    std::string_view key;  // In the reply: its alias, or else its name.
    std::string_view name;
    std::string_view arguments;  // Their text, from the first bracket on.
    Selections inner;
  };
  struct Definition {
    std::string_view type;
    std::string_view name;
    std::map<std::string_view, std::string_view> defaults;  // The text of each variable's, if it has one.
    Selections top;
  };

  static constexpr int kMaxDepth = 128;
  static constexpr size_t kMaxTokens = 200'000;
  // A fragment that the document lacks might be one that the server knows. It stands as a field of this name.
  static constexpr std::string_view kUnknownFragment = "...";

  std::vector<Definition> operations;
  std::map<std::string_view, Selections> fragments;
  std::string_view fault;  // Why it cannot be read, if it cannot.

  // The result points into the text. `tokens` counts those of a request's documents together.
  static GraphqlDocument parse(std::string_view text, size_t& tokens);

  // The fields of one level, through any fragments. Each spread that is met adds one to `steps`.
  std::vector<const Selected*> fields_of(const Selections& selections, size_t* steps = nullptr) const;
};

// A field's arguments as an object, with variables filled in and enums as strings. Their size is taken from
// `room`. Missing, with the refusal set, if they have more than one reading or there is no room.
Json graphql_arguments(const GraphqlDocument::Selected& field, const GraphqlDocument::Definition& operation,
                       const Json& variables, size_t& room, Refusal& refusal);

}  // namespace outgate
