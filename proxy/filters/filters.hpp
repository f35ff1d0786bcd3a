// Response filters: each reads or changes one thing in the reply to an allowed request. One file has each.
#pragma once

#include <memory>
#include <optional>

#include "base/body_filter.hpp"
#include "http/codings.hpp"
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
  // Whether the origin's own compressed bytes may stand for what on_data() gave.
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
// `encodings` are those in which this one request carried a secret.
FilterPtr scrub_filter(Vault& vault, Substitutions encodings);
FilterPtr cookie_filter(const ReplyScope& scope);
FilterPtr redirect_filter(const ReplyScope& scope);
// Null if none of the rules has `issues` for the request.
FilterPtr issued_token_filter(const ReplyScope& scope, std::span<const Rule* const> rules);
FilterPtr lfs_filter(const ReplyScope& scope, bool notes_uploads);
// Shows the JSON of a successful reply to `read`, before the client can have all of it.
FilterPtr json_reader_filter(std::function<void(const Json&)> read);

// Runs filters in order, between decoding a body and encoding it again in the same coding.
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
    size_t memory = 0;  // That it takes to decode the body and encode it again.
  };
  BodyPlan start_body(const Response& response);
  std::optional<std::string_view> step(std::string_view& input, bool last) override;
  bool has_more() const override { return inflater_ && inflater_->has_more(); }

 private:
  bool reads_bodies() const { return std::ranges::any_of(filters_, &ResponseFilter::reads_bodies); }

  std::vector<FilterPtr> filters_;
  std::vector<ResponseFilter*> readers_;
  Coding coding_ = Coding::identity;
  std::unique_ptr<Inflater> inflater_;
  std::unique_ptr<Deflater> deflater_;
};

}  // namespace outgate
