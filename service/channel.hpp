#pragma once

#include "net/socket.hpp"
#include "sandbox/pipe.hpp"

namespace outgate {

struct Envelope {
  std::string verb;  // One word. In an answer, its status.
  std::string body;
  std::vector<Fd> fds;
  uint64_t id = 0;  // An answer has that of its question.
};

// The id of a message to the clerk that is a question.
inline constexpr uint64_t kAwaitsAnswer = 1;

// An envelope with one descriptor.
Envelope envelope_with(std::string verb, std::string body, Fd fd);

// One end of a channel between a supervisor and a worker. Whatever comes may be hostile, so a message comes
// whole or not at all: a long one is handed over as a file in memory.
class Channel : NonMovable {
 public:
  explicit Channel(Fd end) : pipe_(std::move(end)) {}

  // Both ends of a new one. Throws an Error.
  static std::pair<Fd, Fd> open();

  // Once next() has been used it does not wait, and is false if there is no room.
  bool send(Envelope envelope) const;
  // Nothing if the other end has closed, or has sent something else than an envelope.
  Task<std::optional<Envelope>> next();
  // The same, but it blocks, and also gives nothing after `timeout`.
  std::optional<Envelope> receive(Duration timeout) const;
  // Sends, and blocks for the answer.
  std::optional<Envelope> ask(Envelope question, Duration timeout) const;

  bool has_room() const;
  // Both ends then find it closed.
  void shut() const;

 private:
  MessagePipe pipe_;
  Event readable_;
  std::optional<Readiness> readiness_;
};

}  // namespace outgate
