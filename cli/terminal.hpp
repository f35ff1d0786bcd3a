#pragma once

#include "base/handle.hpp"
#include "cli/watch_board.hpp"

namespace outgate {

// The whole terminal, by ncurses, whose header has macros with common names.
class Terminal : NonMovable {
 public:
  enum Key { kUp = -1, kDown = -2, kOther = -3 };

  // Throws an Error if there is none.
  Terminal();
  ~Terminal();

  static size_t width();
  static size_t height();
  // Only what has changed is sent.
  void show(const std::vector<ScreenLine>& lines) const;
  // Those that have come. It does not wait.
  static std::vector<int> keys();
  static void ring();

 private:
  bool has_colour_ = false;
};

}  // namespace outgate
