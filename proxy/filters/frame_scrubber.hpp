#pragma once

#include <string>

#include "base/body_filter.hpp"
#include "http/websocket.hpp"
#include "identity/scrubber.hpp"

namespace outgate {

// Scrubs what a server sends on a WebSocket (RFC 6455, 5). A client joins the fragments of a message, so the
// search runs across them. Bytes that wait for the next fragment move into that fragment's frame, as an
// intermediary may have them do (5.4). A message of one frame keeps its frame.
class FrameScrubber final : public BodyFilter {
 public:
  explicit FrameScrubber(Scrubber& scrubber) : scrubber_(scrubber) { scrubber_.force_same_length(); }

  std::optional<std::string_view> step(std::string_view& input, bool last) override;

 private:
  bool read_header();
  void put_header(unsigned first, uint64_t length);
  void put_payload(std::string_view part);

  Scrubber& scrubber_;
  std::string header_;
  bool in_payload_ = false;
  bool in_message_ = false;
  bool is_unframed_ = false;  // It has broken the protocol, so the rest is searched as one stream.
  FrameHead head_;            // Its length counts down.
  std::string control_;
  std::string out_;
};

}  // namespace outgate
