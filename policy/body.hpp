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

// What services have said about the things that a request names.
class Facts {
 public:
  virtual ~Facts() = default;
  // Null until it has been asked, and empty if the service did not say.
  virtual const std::string* answer_to(const std::string& /*inquiry*/) { return nullptr; }
  // Whether a reply to this session had that id of a stored thing.
  virtual bool was_given(std::string_view id) = 0;
};

// A request's body, decoded; or a WebSocket message.
class Body {
 public:
  explicit Body(std::string_view bytes, Facts* facts = nullptr) : bytes_(bytes), facts_(facts) {}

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
  // The same refusal, after one pass that builds no tree of the whole.
  Refusal show_json(Json::Reader& reader) const;
  const std::string* answer_to(const std::string& inquiry) const {
    return facts_ != nullptr ? facts_->answer_to(inquiry) : nullptr;
  }
  bool was_given(std::string_view id) const { return facts_ != nullptr && facts_->was_given(id); }

 private:
  std::string_view bytes_;
  Facts* facts_;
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
