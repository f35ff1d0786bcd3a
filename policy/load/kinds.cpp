#include "policy/load/parts.hpp"

// Each module defines its kind with `extern const`.
#define KIND(name)              \
  ([] {                         \
    extern const RuleKind name; \
    return &(name);             \
  }())

namespace outgate {

std::span<const RuleKind* const> rule_kinds() {
  static const std::array kinds = {
      KIND(kPackagesKind),    // packages/package_rule.cpp
      KIND(kServiceKind),     // operations/service.cpp
      KIND(kGitKind),         // operations/git.cpp
      KIND(kGithubKind),      // github/github.cpp
      KIND(kS3Kind),          // operations/s3.cpp
      KIND(kGraphqlKind),     // operations/graphql.cpp
      KIND(kMcpKind),         // operations/mcp.cpp
      KIND(kMcpMethodsKind),  // operations/mcp.cpp
      KIND(kWhereKind),       // operations/where.cpp
  };
  return kinds;
}

}  // namespace outgate
