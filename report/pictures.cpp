#include "report/pictures.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>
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

struct Node {
  std::string name;
  uint64_t bytes = 0;
  double top = 0;
  double arrived = 0;
  double left = 0;
};

// One column of the flow: its largest few nodes, and one for the rest.
class Column {
 public:
  static constexpr size_t kMaxNodes = 8;

  explicit Column(const std::map<std::string, uint64_t>& sizes) {
    for (const auto& [name, bytes] : sizes) nodes.push_back({name, bytes});
    std::ranges::stable_sort(nodes, std::greater(), &Node::bytes);
    if (nodes.size() <= kMaxNodes) return;
    Node rest{fmt::format("{} others", nodes.size() - kMaxNodes + 1)};
    for (; nodes.size() >= kMaxNodes; nodes.pop_back()) rest.bytes += nodes.back().bytes;
    nodes.push_back(rest);
  }

  size_t index_of(const std::string& name) const {
    return std::min(static_cast<size_t>(std::ranges::find(nodes, name, &Node::name) - nodes.begin()),
                    nodes.size() - 1);
  }

  std::vector<Node> nodes;
};

using Links = std::map<std::pair<size_t, size_t>, uint64_t>;
constexpr double kNodeWidth = 10;
constexpr double kNodeGap = 24;
constexpr double kAllBytesHigh = 150;
constexpr std::array<double, 3> kColumnsAt = {0, 400, kWidth - kNodeWidth};

std::string bands(const Links& links, Column& from, Column& to, size_t step, double scale) {
  std::string out;
  const double left = kColumnsAt.at(step) + kNodeWidth, right = kColumnsAt.at(step + 1);
  for (const auto& [ends, bytes] : links) {
    Node &a = from.nodes[ends.first], &b = to.nodes[ends.second];
    const double width = static_cast<double>(bytes) * scale;
    out += fmt::format(
        R"(<path class="band c{0}" stroke-width="{1:.1f}" d="M{2},{3:.1f}C{4},{3:.1f} {4},{5:.1f} {6},{5:.1f}"><title>{7}</title></path>)",
        (step == 0 ? ends.second : ends.first) % 4, std::max(width, 1.5), left, a.top + a.left + width / 2,
        (left + right) / 2, b.top + b.arrived + width / 2, right,
        escaped(fmt::format("{} to {}: {} bytes", a.name, b.name, grouped(bytes))));
    a.left += width;
    b.arrived += width;
  }
  return out;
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

std::string flow_picture(const std::vector<SessionReport>& sessions) {
  std::array<std::map<std::string, uint64_t>, 3> sizes;
  double total = 0;
  for (const SessionReport& session : sessions) {
    for (const Upload& upload : session.uploads) {
      sizes[0][session.name] += upload.bytes;
      sizes[1][upload.account] += upload.bytes;
      sizes[2][upload.host] += upload.bytes;
      total += static_cast<double>(upload.bytes);
    }
  }
  if (total == 0) return "";
  std::array columns = {Column(sizes[0]), Column(sizes[1]), Column(sizes[2])};
  std::array<Links, 2> links;
  for (const SessionReport& session : sessions) {
    for (const Upload& upload : session.uploads) {
      const size_t account = columns[1].index_of(upload.account);
      links[0][{columns[0].index_of(session.name), account}] += upload.bytes;
      links[1][{account, columns[2].index_of(upload.host)}] += upload.bytes;
    }
  }

  const double scale = kAllBytesHigh / total;
  double bottom = 0;
  std::string nodes;
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool is_last = i == 2;
    const double x = kColumnsAt.at(i);
    double y = 28;
    nodes += label(is_last ? kWidth : x, 12, is_last, std::array{"Session", "Account", "Destination"}.at(i));
    for (Node& node : columns.at(i).nodes) {
      const double height = std::max(static_cast<double>(node.bytes) * scale, 2.0);
      node.top = std::exchange(y, y + height + kNodeGap);
      nodes += box("node", {x, node.top, kNodeWidth, height}, node.name);
      nodes += label(is_last ? x - 6 : x + kNodeWidth + 6, node.top + height / 2 + 4, is_last,
                     fmt::format("{:.34}: {}", node.name, size_text(node.bytes)));
    }
    bottom = std::max(bottom, y);
  }
  const std::string first = bands(links[0], columns[0], columns[1], 0, scale);
  return picture("Bytes from session to account to destination", bottom - 10,
                 first + bands(links[1], columns[1], columns[2], 1, scale) + nodes);
}

}  // namespace outgate
