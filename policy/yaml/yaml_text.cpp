#include "policy/yaml/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>
#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Counts values without keeping them.
struct ValueCounter final : YAML::EventHandler {
  struct TooMany {};
  void count() {
    if (room-- == 0) throw TooMany();
  }
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  void OnDocumentStart(Mark) override {}
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override { count(); }
  void OnAlias(Mark, YAML::anchor_t) override { count(); }
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override { count(); }
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { count(); }
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { count(); }
  void OnMapEnd() override {}
  size_t room = 0;
};

}  // namespace

std::string without_lone_returns(std::string text) {
  using namespace std::string_view_literals;
  const bool is_big = text.starts_with("\xfe\xff") || text.starts_with('\0');
  const bool is_little = text.starts_with("\xff\xfe") || (text.size() > 1 && text[1] == '\0');
  const std::string_view cr = is_big ? "\0\r"sv : is_little ? "\r\0"sv : "\r"sv;
  const std::string lf = replace_all(cr, "\r", "\n");
  for (size_t at = 0; at + cr.size() <= text.size(); at += cr.size()) {
    if (text.compare(at, cr.size(), cr) == 0 && text.compare(at + cr.size(), lf.size(), lf) != 0)
      text.replace(at, cr.size(), lf);
  }
  return text;
}

void reject_hidden_lines(std::string_view text, const std::string& file_name) {
  for (size_t number = 1; !text.empty(); ++number) {
    const Halves line = cut(text, "\n");
    for (const std::string_view end : {"\u0085", "\u2028", "\u2029"}) {
      const std::string_view hidden = trim(cut(cut(line.before, "#").after, end).after);
      if (hidden.starts_with("- ") || contains(hidden, ":"))
        fail("{}:{}: this comment goes on after a Unicode line separator; use an ordinary line end",
             file_name, number);
    }
    text = line.after;
  }
}

bool has_more_values(const std::string& text, size_t most) {
  const auto marks = std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
  if (static_cast<size_t>(marks) > 2 * most) return true;
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  try {
    ValueCounter counter;
    counter.room = most;
    while (parser.HandleNextDocument(counter)) continue;
  } catch (const ValueCounter::TooMany&) {
    return true;
  }
  return false;
}

}  // namespace outgate
