#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace outgate {

// Looks for well-known secrets in a text that comes in pieces, also under base64, hex and percent coding.
class SecretScanner {
 public:
  // Whether a match is no secret after all, as a placeholder is not.
  using Excuse = std::function<bool(std::string_view match)>;
  explicit SecretScanner(Excuse excuse) : excuse_(std::move(excuse)) {}

  // With `ends`, no secret goes on into the next piece.
  void feed(std::string_view text, bool ends);
  // How much of all that has been fed is known to hold no part of a secret.
  uint64_t cleared() const { return cleared_; }
  // How much has been shown to the regular expressions, which is the slow part.
  uint64_t effort() const { return effort_; }
  const std::vector<std::string>& kinds() const { return kinds_; }

 private:
  // `all` begins with the first byte that is undecided.
  void search(std::string_view all, bool ends);
  void read_window(std::string_view window);

  Excuse excuse_;
  std::string text_;  // From the first byte that is undecided.
  uint64_t dropped_ = 0;
  uint64_t cleared_ = 0;
  uint64_t effort_ = 0;
  std::vector<std::string> kinds_;
};

}  // namespace outgate
