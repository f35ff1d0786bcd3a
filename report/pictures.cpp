#include "report/pictures.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <array>

#include "policy/yaml/units.hpp"
#include "report/markup.hpp"
#include "report/words.hpp"

namespace outgate {
namespace {

constexpr double kWidth = 960;

std::string clock_text(int64_t ms) {
  return fmt::format("{:%Y-%m-%d %H:%M:%S}.{:03}", fmt::gmtime(ms / 1000), ms % 1000);
}

std::string picture(std::string_view label, double height, std::string_view content) {
  return fmt::format(
      R"(<div class="wide"><svg role="img" aria-label="{}" viewBox="0 0 {} {:.0f}">{}</svg></div>)", label,
      kWidth, height, content);
}

std::string box(std::string_view kind, std::array<double, 4> location, std::string_view title) {
  return fmt::format(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="1.5"><title>{}</title></rect>)",
      kind, location[0], location[1], location[2], location[3], escaped(title));
}

std::string label(double x, double y, bool ends_there, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y,
                     ends_there ? "end" : "start", escaped(text));
}

}  // namespace

std::string timeline_picture(const Timeline& timeline) {
  if (timeline.steps.empty()) return "";
  constexpr double kAxis = 90, kUp = 70, kDown = 40;
  const int64_t first = timeline.steps.begin()->first, count = timeline.steps.rbegin()->first - first + 1;
  uint64_t most = 1;
  for (const auto& [number, step] : timeline.steps) most = std::max({most, step.allowed, step.refused});
  const auto height = [&](uint64_t value, double room) {
    return std::max(3.0, room * static_cast<double>(value) / static_cast<double>(most));
  };
  const double pitch = kWidth / static_cast<double>(count), width = std::min(pitch - 1, 24.0);

  std::string out = fmt::format(R"(<path class="axis" d="M0,{}H{}"/>)", kAxis, kWidth);
  for (const auto& [number, step] : timeline.steps) {
    const double x = pitch * static_cast<double>(number - first), up = height(step.allowed, kUp);
    const std::string title =
        fmt::format("{}: {} allowed, {} refused, {} sent", clock_text(number * timeline.step_ms),
                    step.allowed, step.refused, size_text(step.sent));
    if (step.allowed > 0) out += box("allowed", {x, kAxis - 1 - up, width, up}, title);
    if (step.refused > 0) out += box("refused", {x, kAxis + 1, width, height(step.refused, kDown)}, title);
  }
  out += label(0, 12, false,
               fmt::format("Allowed above the line, refused below; at most {} in a bar", grouped(most)));
  out += label(0, 150, false, clock_text(first * timeline.step_ms));
  out += label(kWidth, 150, true, clock_text((first + count) * timeline.step_ms) + " UTC");
  return picture("Crossings over time", 156, out);
}

std::string receivers_picture(const SessionReport& session) {
  constexpr double kRow = 24, kMaxRows = 12, kBarsAt = 340, kLongestBar = kWidth - kBarsAt - 90;
  std::string out;
  double y = 0, most = 0;
  for (const Received& one : session.receivers) {
    if (one.is_model || one.bytes == 0 || y >= kRow * kMaxRows) continue;
    most = std::max(most, static_cast<double>(one.bytes));
    const double width = std::max(2.0, kLongestBar * static_cast<double>(one.bytes) / most);
    out += label(kBarsAt - 10, y + 16, true, one.receiver.substr(0, 44)) +
           box("sent", {kBarsAt, y + 4, width, kRow - 8}, one.receiver) +
           label(kBarsAt + width + 8, y + 16, false, size_text(one.bytes));
    y += kRow;
  }
  return out.empty() ? "" : picture("Bytes by receiver", y, out);
}

}  // namespace outgate
