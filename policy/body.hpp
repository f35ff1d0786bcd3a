// Reading a request's body so that no server could read it differently.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/http.hpp"
#include "base/json.hpp"
#include "base/reason.hpp"

namespace outgate {

class Condition;

// A request's body, decoded; or a WebSocket message.
class Body {
 public:
  explicit Body(std::string_view bytes) : bytes_(bytes) {}

  // One that has been sent and freed. All that is known of it is that it satisfied these, which outlive it.
  static Body released(std::span<const std::shared_ptr<const Condition>> satisfied) {
    Body body("");
    body.satisfied_ = satisfied;
    return body;
  }

  bool is_released() const { return !satisfied_.empty(); }
  std::span<const std::shared_ptr<const Condition>> satisfied() const { return satisfied_; }
  std::string_view bytes() const { return bytes_; }
  // Missing, with the refusal set, unless every parser would read it alike. It is parsed once.
  Json json(Refusal& refusal) const;

 private:
  std::string_view bytes_;
  std::span<const std::shared_ptr<const Condition>> satisfied_;
  mutable std::optional<Json> json_;
  mutable Json::Fault fault_ = Json::Fault::malformed;
};

Refusal unreadable(std::string detail);

// A key as the most forgiving parser reads it: in lower case, and without `_`.
void fold_key(std::string_view key, std::string& folded);
// The member of that name. If another key could be taken for it, the refusal is set.
Json sole_member(const Json& object, std::string_view name, Refusal& refusal);

// The request's media type, in lower case. The refusal is set if it has two, or a charset other than UTF-8.
std::string media_type(const Request& request, Refusal& refusal);

}  // namespace outgate
