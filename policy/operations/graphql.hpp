#pragma once

#include <vector>

#include "policy/condition.hpp"
#include "policy/match/glob.hpp"

namespace outgate {

// A rule's `graphql`.
class GraphqlAccess final : public Operation {
 public:
  explicit GraphqlAccess(bool names_paths) : Operation(Kind::graphql), has_paths(names_paths) {}

  const bool has_paths;  // Without them it shares the host with other things.

  // `TYPE` or `mutation:FIELD`. Throws an Error that names the cause.
  void permit(std::string_view entry);

  Ruling evaluate(const Request& request, const Body* body) const override;
  bool claims(const Request& request, const LoosePath& path) const override;

 private:
  Ruling evaluate_url(const Request& request) const;
  Ruling evaluate_object(const Json& call, size_t& tokens) const;
  Ruling evaluate_document(std::string_view text, std::string_view chosen, const Json& extensions,
                           size_t& tokens) const;

  std::vector<std::string> types_;
  std::vector<Glob> mutations_;
};

}  // namespace outgate
