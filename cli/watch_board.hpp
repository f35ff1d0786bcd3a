// What `outgate watch` knows and shows. It does no I/O.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json.hpp"

namespace outgate {

// A session, a held request or a refusal, as a server described it.
struct Sighted {
  std::string server;  // Its socket.
  std::string session;
  Json json;
  bool is_held = false;

  std::string key() const;  // Nothing else ever has it, or it says the same.
};

struct ScreenLine {
  enum class Look { plain, heading, chosen, waiting, refused, faint };
  std::string text;  // In plain ASCII.
  Look look = Look::plain;
};

class Board {
 public:
  struct Facts {
    std::vector<Sighted> sessions, held, refusals, hosts;
  };

  // The choice stays with what it was on. If that has gone, nothing else takes its place unasked.
  void update(Facts facts, Instant now);
  void move(int step);
  // After the user has answered what was chosen. The next is chosen once the keys are at rest.
  void note_answered(Instant now);
  void note_failed() { answered_.clear(); }
  void note_key(Instant now);

  // Null unless it is what draw() showed last.
  const Sighted* shown() const;
  const Sighted* session_of(const Sighted& item) const;
  std::vector<ScreenLine> draw(size_t width, size_t height);

  std::string message;
  size_t scrolled = 0;  // Lines of the details that are passed over.

 private:
  std::vector<const Sighted*> choices() const;
  const Sighted* find(const std::string& key) const;

  Facts facts_;
  std::string chosen_;
  std::string shown_;
  std::string answered_;
  bool waits_for_move_ = false;
  Instant not_before_;
};

}  // namespace outgate
