#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "identity/body_filter.hpp"
#include "identity/scrubber.hpp"
#include "session/session.hpp"

namespace outgate {

// Reads the reply to one allowed request on its way in: takes secrets out of it, and notes what it issues.
class ReplyWatch : Pinned {
 public:
  ReplyWatch(Session& session, const Destination& destination, const Request& request,
             std::vector<const Rule*> rules, Issued::Earners earners);

  // For a reply from somewhere that may know a secret.
  void scrub_with(Substitutions spellings);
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
  bool reads_bodies() const { return scrubber_ || !issues_.empty(); }
  void note_tokens(std::string_view json);

  Session& session_;
  const Destination& destination_;
  const std::string& target_;
  std::vector<const Rule*> rules_;
  Issued::Earners earners_;
  std::vector<const Issue*> issues_;
  std::optional<Scrubber> scrubber_;
};

}  // namespace outgate
