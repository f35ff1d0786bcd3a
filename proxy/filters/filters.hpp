// Response filters: each reads or changes one thing in the reply to an allowed request. One file has each.
#pragma once

#include <memory>
#include <optional>

#include "base/body_filter.hpp"
#include "http/recoder.hpp"
#include "session/session.hpp"

namespace outgate {

class ResponseFilter : NonMovable {
 public:
  enum class BodyUse { none, keeps_length, changes_length };
  virtual ~ResponseFilter() = default;

  // Whether it may look at a body. The request then accepts only codings that Outgate can read.
  virtual bool reads_bodies() const { return false; }
  virtual void on_head(Response& /*response*/) {}  // Interim heads too.
  virtual BodyUse start_body(const Response& /*response*/) { return BodyUse::none; }
  // Gets the body decoded. The result is valid until the next call. Nothing cuts the reply off.
  virtual std::optional<std::string_view> on_data(std::string_view text, bool /*last*/) { return text; }
  // Whether these compressed bytes of the origin's may stand for all that on_data() has given.
  virtual bool leaves_unchanged(std::string_view /*encoded*/) { return true; }
  virtual void on_trailers(Fields& /*trailers*/) {}
};
using FilterPtr = std::unique_ptr<ResponseFilter>;

// A filter that only looks at heads.
template <typename Look>
FilterPtr head_filter(Look look) {
  struct Filter final : ResponseFilter, Look {
    explicit Filter(Look given) : Look(given) {}
    void on_head(Response& response) override { (*this)(response); }
  };
  return std::make_unique<Filter>(look);
}

// The request that a reply answers. What the reply issues stands for that request.
struct ReplyScope {
  Session& session;
  const Destination& destination;
  const Request& request;
  Issued::Owners owners;
  std::vector<std::string> rules;

  void set_rules(std::span<const Rule* const> allowing);
  void hand_out(const Url& url, Issued::Redirect redirect) const;
};

FilterPtr tool_list_filter(Session& session, std::vector<Glob> listed);
FilterPtr trim_filter(Session& session, std::function<void(const Json&)> trim);
// `pointers` are as Condition::given_ids.
FilterPtr given_id_filter(const ReplyScope& scope, std::string_view pointers);
// `encodings` are those in which this one request carried a secret.
FilterPtr scrub_filter(Vault& vault, Substitutions encodings);
FilterPtr cookie_filter(const ReplyScope& scope);
FilterPtr redirect_filter(const ReplyScope& scope);
// Null if none of the rules has `issues` for the request.
FilterPtr issued_token_filter(const ReplyScope& scope, std::span<const Rule* const> rules);
FilterPtr lfs_filter(const ReplyScope& scope, bool notes_uploads);
// Shows the JSON of a successful reply to `read`, before the client can have all of it.
FilterPtr json_reader_filter(std::function<void(const Json&)> read);

// Runs filters in order, on a body's decoded text.
class FilterChain final : public BodyFilter {
 public:
  void add(FilterPtr filter) {
    if (filter) filters_.push_back(std::move(filter));
  }
  // Lets the request accept only what can be read here.
  void narrow(Request& request) const;
  void on_head(Response& response);
  void on_trailers(Fields& trailers);

  struct BodyPlan {
    ResponseFilter::BodyUse use =
        ResponseFilter::BodyUse::none;  // Unless none, the body must pass through step().
    Refusal refusal;
    size_t memory = 0;          // That it takes to decode the body and encode it again.
    size_t memory_to_hold = 0;  // If it can be held whole, so that it keeps its length.
  };
  BodyPlan start_body(const Response& response);
  std::optional<std::string_view> step(std::string_view& input, bool last) override;
  bool has_more() const override { return recoder_ && recoder_->has_more(); }
  // step() then gives nothing until it has all, or that much.
  void hold_up_to(size_t size) { most_held_ = size; }

 private:
  bool reads_bodies() const { return std::ranges::any_of(filters_, &ResponseFilter::reads_bodies); }

  std::optional<std::string_view> recode(std::string_view text, bool last, bool is_drained);
  std::string_view hold(std::string_view bytes, bool last);

  std::vector<FilterPtr> filters_;
  std::vector<ResponseFilter*> readers_;
  std::unique_ptr<Recoder> recoder_;
  bool is_part_ = false;  // The start of a compressed file.
  bool is_live_ = false;  // Its client waits for each event.
  std::string held_;
  size_t most_held_ = 0;
};

}  // namespace outgate
