#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/body_filter.hpp"
#include "identity/scrubber.hpp"
#include "session/session.hpp"

namespace outgate {

// Reads the reply to one allowed request on its way in: takes secrets out of it, and notes what it issues.
class ReplyWatch : NonMovable {
 public:
  ReplyWatch(Session& session, const Destination& destination, const Request& request,
             const Decision& decision, Issued::Owners owners);

  // For a reply from somewhere that may know a secret.
  void scrub_with(Substitutions encodings);
  bool scrubs() const { return scrubber_.has_value(); }
  // From now on, what the reply issues is issued under these rules of a new policy.
  void set_rules(const std::vector<const Rule*>& rules);
  // For an LFS batch that was allowed to upload.
  void expect_uploads() { is_upload_ = true; }
  // Lets the request accept only what can be read here.
  void narrow(Request& request) const;

  void see_head(Response& response);
  void see_trailers(Fields& trailers);

  struct Body {
    std::unique_ptr<BodyFilter> filter;  // Null if the body passes unread. It must not outlive this object.
    bool keeps_length = true;
    Refusal refusal;
  };
  Body watch_body(const Response& response);

 private:
  class Filter;
  bool reads_bodies() const { return scrubber_ || !issues_.empty() || is_lfs_batch_ || !tools_.empty(); }
  void hand_out(const Url& url, Issued::Redirect redirect);
  void note_lfs_actions(const Json& batch);
  void note_tokens(std::string_view json);

  Session& session_;
  const Destination& destination_;
  const std::string& target_;
  std::vector<std::string> locations_;
  Issued::Owners owners_;
  std::vector<Issue> issues_;
  std::optional<Scrubber> scrubber_;
  std::vector<Glob> tools_;  // If there are any, MCP's lists show only these.
  bool is_lfs_batch_ = false;
  bool is_upload_ = false;
};

}  // namespace outgate
