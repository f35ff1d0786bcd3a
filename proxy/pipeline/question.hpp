#pragma once

#include "base/json_writer.hpp"
#include "identity/lookups.hpp"
#include "session/session.hpp"

namespace outgate {

// A held crossing, as those who may answer see it. It holds no secret, and is bounded in size.
class Question {
 public:
  // `request` is null for a tunnel.
  Question(const Session& session, const Policy& policy, const Destination& destination,
           const Request* request, const Decision& decision, Crossing crossing);
  // `sent` is all that an answer for once binds, and `plain` is the same without its encoding.
  void add_body(const Session& session, std::string_view sent, std::string_view plain, uint64_t size);

  QuestionRecord record(std::string_view id) const { return {id, crossing_, body_bytes_, body_sha256_}; }
  JsonObject described() const;
  LookupRequest for_decider(const VerifierSpec& decider, const Session& session) const;
  // It starts with no dash, and has nothing that a shell, a terminal or markup gives a meaning to.
  std::string one_line(std::string_view session, std::string_view id) const;

  // Its operation has no whole name, so even an answer for the session is for this body alone.
  bool always_binds_body = false;
  std::string scope;     // What an answer for the session covers.
  std::string identity;  // What an answer for once does.

 private:
  std::string account() const;

  Crossing crossing_;
  std::string url_;
  std::string rule_;
  std::string held_by_;
  std::string headers_;
  std::string body_start_;
  std::string body_sha256_;
  uint64_t body_bytes_ = 0;
};

}  // namespace outgate
