#include "proxy/filters/tool_lists.hpp"

#include "base/text.hpp"
#include "policy/operations/mcp.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxMessageSize = 64 * kMiB;

// Server-sent events (HTML, 9.2.6): the message is an event's `data` lines, joined.
std::optional<std::string> hide_in_event(std::string_view event, const std::vector<Glob>& permitted) {
  if (event.starts_with("\xef\xbb\xbf")) event.remove_prefix(3);
  std::string others, data;
  for (const std::string_view line : split_words(event, "\r\n")) {
    (line.starts_with("data:") ? data.append(line.substr(5)) : others.append(line)) += '\n';
  }
  const std::optional<std::string> hidden = hide_tools(data, permitted);
  return hidden ? std::optional(others + "data: " + *hidden + "\n\n") : std::nullopt;
}

}  // namespace

ToolListFilter::ToolListFilter(Session& session, const std::vector<Glob>& permitted, bool is_stream)
    : permitted_(permitted), is_stream_(is_stream), held_(session, kMaxMessageSize, "a message") {}

void ToolListFilter::pass_held() {
  const std::optional<std::string> hidden =
      (is_stream_ ? hide_in_event : hide_tools)(held_.bytes(), permitted_);
  out_ += hidden ? *hidden : held_.bytes();
  held_.clear();
}

std::optional<std::string_view> ToolListFilter::feed(std::string_view text, bool last) {
  out_ = std::string();
  while (!text.empty()) {
    const size_t size = is_stream_ ? std::min(text.find_first_of("\r\n"), text.size() - 1) + 1 : text.size();
    if (held_.add(text.substr(0, size))) return std::nullopt;
    text.remove_prefix(size);
    const std::string& held = held_.bytes();
    if (is_stream_ &&
        (held == "\n" || held.ends_with("\n\n") || held.ends_with("\n\r\n") || held.ends_with("\r\r")))
      pass_held();
  }
  if (last) pass_held();
  return out_;
}

}  // namespace outgate
