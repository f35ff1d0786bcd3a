#pragma once

#include <vector>

#include "policy/glob.hpp"
#include "policy/operations/operation.hpp"

namespace outgate {

// A rule's `graphql`.
class GraphqlAccess final : public Operation {
 public:
  GraphqlAccess() : Operation(Kind::graphql) {}

  // `TYPE` or `mutation:FIELD`. Throws an Error that names the cause.
  void permit(std::string_view entry);

  Ruling judge(const Request& request, const Body* body) const override;

 private:
  Ruling judge_url(const Request& request) const;
  Ruling judge_object(const Json& call, size_t& tokens) const;
  Ruling judge_document(std::string_view text, std::string_view chosen, const Json& extensions,
                        size_t& tokens) const;

  std::vector<std::string> types_;
  std::vector<Glob> mutations_;
};

}  // namespace outgate
