// The parts of a GraphQL document (October 2021, section 2) that say what it would do.
#pragma once

#include <map>
#include <string_view>
#include <vector>

namespace outgate {

struct GraphqlDocument {
  // A selection set's own level, with inline fragments merged into it.
  struct Selections {
    std::vector<std::string_view> fields;  // By name, not alias.
    std::vector<std::string_view> spreads;
  };
  struct Definition {
    std::string_view type;
    std::string_view name;
    Selections top;
  };

  static constexpr int kMaxDepth = 128;
  static constexpr size_t kMaxTokens = 200'000;

  std::vector<Definition> operations;
  std::map<std::string_view, Selections> fragments;
  std::string_view fault;  // Why it cannot be read, if it cannot.

  // The result points into the text. `tokens` counts those of a request's documents together.
  static GraphqlDocument parse(std::string_view text, size_t& tokens);

  // The fields that an operation starts with, through any fragments.
  std::vector<std::string_view> root_fields(const Definition& operation) const;
};

}  // namespace outgate
