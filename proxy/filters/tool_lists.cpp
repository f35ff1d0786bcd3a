// Takes the tools that are not permitted out of an MCP server's reply. It holds one message at a time: an
// event of a stream, or else the whole body.
#include "proxy/filters/filters.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {
namespace {

class ToolListFilter final : public ResponseFilter {
 public:
  ToolListFilter(Session& session, std::vector<Glob> listed)
      : listed_(std::move(listed)), held_(session, 64 * kMiB, "a message"), tree_(session) {}

  bool reads_bodies() const override { return true; }
  bool leaves_unchanged(std::string_view /*encoded*/) override { return false; }
  BodyUse start_body(const Response& response) override {
    is_stream_ = contains_ignoring_case(field_value(response.fields, "Content-Type"), "event-stream");
    return response.status == 101 ? BodyUse::none : BodyUse::changes_length;
  }

  std::optional<std::string_view> on_data(std::string_view text, bool last) override {
    out_ = std::string();
    while (!text.empty()) {
      const size_t size =
          is_stream_ ? std::min(text.find_first_of("\r\n"), text.size() - 1) + 1 : text.size();
      if (held_.add(text.substr(0, size))) return std::nullopt;
      text.remove_prefix(size);
      const std::string& held = held_.bytes();
      const bool ends_event =
          held == "\n" || held.ends_with("\n\n") || held.ends_with("\n\r\n") || held.ends_with("\r\r");
      if (is_stream_ && ends_event && !pass_held()) return std::nullopt;
    }
    if (last && !pass_held()) return std::nullopt;
    return out_;
  }

 private:
  // Each gives nothing if it changes nothing.
  std::optional<std::string> hide_in_message(std::string_view message) const {
    const Json root = contains(message, "tools") ? Json::parse_leniently(without_bom(message)) : Json();
    bool changed = false;
    for (const Json& one : root.items()) {
      one["result"]["tools"].keep_items([&](const Json& tool) {
        const bool stays = any_matches(listed_, tool["name"].view());
        changed = changed || !stays;
        return stays;
      });
    }
    return changed ? std::optional(root.dump()) : std::nullopt;
  }

  // Server-sent events (HTML, 9.2.6): the message is an event's `data` lines, joined.
  std::optional<std::string> hide_in_event(std::string_view event) const {
    std::string others, data;
    for (const std::string_view line : split_words(without_bom(event), "\r\n"))
      (line.starts_with("data:") ? data.append(line.substr(5)) : others.append(line)) += '\n';
    const std::optional<std::string> hidden = hide_in_message(data);
    return hidden ? std::optional(others + "data: " + *hidden + "\n\n") : std::nullopt;
  }

  // False if the session lacks the memory to read it.
  bool pass_held() {
    if (contains(held_.bytes(), "tools") && tree_.add(Json::memory_for(held_.bytes()))) return false;
    const std::optional<std::string> hidden =
        is_stream_ ? hide_in_event(held_.bytes()) : hide_in_message(held_.bytes());
    out_ += hidden ? *hidden : held_.bytes();
    held_.clear();
    tree_.clear();
    return true;
  }

  std::vector<Glob> listed_;
  bool is_stream_ = false;
  HeldBytes held_;
  MemoryCharge tree_;
  std::string out_;
};

}  // namespace

FilterPtr tool_list_filter(Session& session, std::vector<Glob> listed) {
  return std::make_unique<ToolListFilter>(session, std::move(listed));
}

}  // namespace outgate
