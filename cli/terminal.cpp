#include "cli/terminal.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace outgate {
namespace {

enum Pair : short { kYellow = 1, kRed };

attr_t attributes_of(ScreenLine::Look look, bool has_colour) {
  const auto coloured = [&](Pair pair) { return static_cast<attr_t>(has_colour ? COLOR_PAIR(pair) : 0); };
  switch (look) {
    case ScreenLine::Look::heading: return A_BOLD;
    case ScreenLine::Look::chosen: return A_REVERSE;
    case ScreenLine::Look::waiting: return coloured(kYellow);
    case ScreenLine::Look::refused: return coloured(kRed);
    case ScreenLine::Look::faint: return A_DIM;
    case ScreenLine::Look::plain: break;
  }
  return A_NORMAL;
}

}  // namespace

Terminal::Terminal() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
    fail("`watch` needs a terminal; in a script, use `outgate approval list` or `outgate session events`");
  if (newterm(nullptr, stdout, stdin) == nullptr)
    fail("the terminal `{}` is not known; set TERM to one that is, such as xterm", environment_value("TERM"));
  cbreak();
  noecho();
  nodelay(stdscr, true);
  keypad(stdscr, true);
  set_escdelay(50);
  curs_set(0);
  flushinp();
  has_colour_ = environment_value("NO_COLOR").empty() && has_colors() && start_color() == OK &&
                use_default_colors() == OK;
  if (!has_colour_) return;
  init_pair(kYellow, COLOR_YELLOW, -1);
  init_pair(kRed, COLOR_RED, -1);
}

Terminal::~Terminal() { endwin(); }

size_t Terminal::width() { return static_cast<size_t>(getmaxx(stdscr)); }
size_t Terminal::height() { return static_cast<size_t>(getmaxy(stdscr)); }
void Terminal::ring() { beep(); }

void Terminal::show(const std::vector<ScreenLine>& lines) const {
  werase(stdscr);
  for (int row = 0; const ScreenLine& line : lines) {
    wattrset(stdscr, static_cast<int>(attributes_of(line.look, has_colour_)));
    mvwaddnstr(stdscr, row++, 0, line.text.c_str(), getmaxx(stdscr));
  }
  wrefresh(stdscr);
}

std::vector<int> Terminal::keys() {
  std::vector<int> keys;
  for (int key = 0; keys.size() < kKiB && (key = wgetch(stdscr)) != ERR;)
    keys.push_back(key == KEY_UP ? kUp : key == KEY_DOWN ? kDown : key >= ' ' && key <= '~' ? key : kOther);
  return keys;
}

}  // namespace outgate
