// A policy's `scan`, for one request.
#pragma once

#include <deque>

#include "base/body_filter.hpp"
#include "http/codings.hpp"
#include "http/message_ends.hpp"
#include "identity/request_credentials.hpp"
#include "policy/match/secret_scanner.hpp"
#include "session/memory_charge.hpp"

namespace outgate {

// As a filter it changes nothing in a body. Under `refuse` it holds back what could be part of a secret.
class SecretSearch final : public BodyFilter {
 public:
  // The request's credentials are no secrets in its content, if they are the session's or will not leave.
  SecretSearch(Session& session, const Request& request, const RequestCredentials& credentials,
               const Decision& decision);

  // Takes any secret out of the crossing's path, too.
  void read_head(const Request& request, bool with_fields, Crossing& crossing);
  // A body as it was sent, or a WebSocket message.
  void read_whole(std::string_view bytes);
  std::optional<std::string_view> step(std::string_view& input, bool last) override;

  // For a text that quotes the request. Once a secret has been found, it ends where one could start.
  std::string mask(std::string_view text) const;

  const FoundSecrets& found() const { return found_; }
  // Set once the request may not leave, or go on.
  const Refusal& refusal() const { return refusal_; }
  bool refuses() const { return refuses_; }
  std::function<void()> on_found;

 private:
  // A piece of a body in a content coding. It may leave once so much text has been cleared.
  struct Piece {
    size_t size;
    uint64_t text_end;
  };

  std::string without_credentials(std::string text, RequestPart part, size_t field) const;
  SecretScanner make_scanner(RequestPart part) const;
  void note(const SecretScanner& scanner, std::string_view part);
  void give_up_decoding(std::string_view why);
  void feed(std::string_view bytes, bool ends);
  size_t releasable(bool ends);

  Session& session_;
  const bool refuses_;
  std::vector<Slot> excused_;
  std::string coding_;
  std::unique_ptr<Decoder> decoder_;
  MemoryCharge memory_;
  std::optional<MessageEnds> messages_;
  SecretScanner scanner_;
  SecretScanner coded_scanner_;
  uint64_t taken_ = 0;
  uint64_t decoded_ = 0;
  std::string held_;
  size_t given_ = 0;  // Of `held_`, by the last step.
  std::deque<Piece> pieces_;
  FoundSecrets found_;
  Refusal refusal_;
};

}  // namespace outgate
