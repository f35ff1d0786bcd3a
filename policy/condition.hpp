// Rules that understand what a request does, where its method and path do not say.
#pragma once

#include <optional>
#include <string>

#include "base/http.hpp"
#include "base/json.hpp"
#include "base/reason.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {

// How much of a request's body a verdict must see.
enum class Wants { nothing, ref_updates, body };

// A request's body, decoded; or a WebSocket message.
class Body {
 public:
  explicit Body(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }
  // Missing, with the refusal set, unless every parser would read it alike. It is parsed once.
  Json json(Refusal& refusal) const;

 private:
  std::string_view bytes_;
  mutable std::optional<Json> json_;
  mutable Json::Fault fault_ = Json::Fault::malformed;
};

inline constexpr size_t kMaxOperationNameLength = 1024;

struct Ruling {
  Refusal refusal;
  Wants wants = Wants::nothing;  // Before it can say.
  std::string name;              // Of the operation, for the record.
  bool is_unknown = false;       // It is refused as nothing that this rule is about.
  bool is_read = false;          // Whatever its method, and no credential can hide in it.

  static Ruling refused(std::string detail, std::string remedy = "") {
    return {{Reason::operation_not_allowed, std::move(detail), std::move(remedy)}};
  }
  static Ruling unknown(std::string detail) {
    return {.refusal = {Reason::request_not_allowed, std::move(detail)}, .is_unknown = true};
  }
};

class Operation {
 public:
  enum class Kind { service, git, graphql, mcp, observer };

  explicit Operation(Kind which) : kind(which) {}
  virtual ~Operation() = default;

  // `body` is null until it has been read. Over a WebSocket it is each message in turn.
  virtual Ruling evaluate(const Request& request, const Body* body) const = 0;
  // Whether a server could take the request for one of the operations that this rule reads, however it is
  // spelt. If so, no broader rule can allow it in this one's place.
  virtual bool claims(const Request& request, const LoosePath& path) const = 0;

  const Kind kind;
};

Refusal unreadable(std::string detail);

// A key as the most forgiving parser reads it: in lower case, and without `_`.
void fold_key(std::string_view key, std::string& folded);
// The member of that name. If another key could be taken for it, the refusal is set.
Json sole_member(const Json& object, std::string_view name, Refusal& refusal);

// The request's media type, in lower case. The refusal is set if it has two, or a charset other than UTF-8.
std::string media_type(const Request& request, Refusal& refusal);

}  // namespace outgate
