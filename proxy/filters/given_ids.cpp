// Notes the ids of stored things that a model's provider gives this session, for `own_ids`. It reads only
// fixed places of each message, since elsewhere a reply repeats what the sandbox or the model wrote.
#include "base/encoding.hpp"
#include "http/websocket.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {
namespace {

class GivenIdFilter final : public ResponseFilter {
 public:
  GivenIdFilter(const ReplyScope& scope, std::string_view pointers)
      : scope_(scope),
        pointers_(pointers),
        held_(scope.session, 64 * kMiB, "a message"),
        tree_(scope.session) {}

  bool reads_bodies() const override { return true; }
  BodyUse start_body(const Response& response) override {
    is_socket_ = response.status == 101;
    is_stream_ = contains_ignoring_case(field_value(response.fields, "Content-Type"), "event-stream");
    // Without a length, the client cannot have the whole of an id before it has been noted.
    return is_socket_                   ? BodyUse::keeps_length
           : response.status / 100 == 2 ? BodyUse::changes_length
                                        : BodyUse::none;
  }

  std::optional<std::string_view> on_data(std::string_view text, bool last) override {
    for (std::string_view rest = text; !rest.empty();) {
      const bool has_room = is_socket_ ? take_frames(rest) : take_text(rest);
      if (!has_room) return std::nullopt;
    }
    if (last && !read_held()) return std::nullopt;
    return text;
  }

 private:
  // Providers put each event's data on one line.
  bool take_text(std::string_view& rest) {
    const Halves line = is_stream_ ? cut(rest, "\n") : Halves{rest, {}, false};
    rest = line.after;
    return !held_.add(line.before) && (!line.found || read_held());
  }

  bool take_frames(std::string_view& rest) {
    if (!frame_) {
      frame_ = FrameHead::parse(head_ += rest.front());
      rest.remove_prefix(1);
      if (!frame_) return true;
    }
    const std::string_view part = rest.substr(0, frame_->length);
    rest.remove_prefix(part.size());
    frame_->length -= part.size();
    if (!frame_->is_control() && held_.add(part)) return false;
    if (frame_->length > 0) return true;
    const bool ends_message = frame_->is_final() && !frame_->is_control();
    frame_.reset();
    head_.clear();
    return !ends_message || read_held();
  }

  // False if the session lacks the memory to read it.
  bool read_held() {
    std::string_view text = held_.bytes();
    if (is_stream_) text = text.starts_with("data:") ? text.substr(5) : "";
    const std::vector<std::string_view> pointers = split_words(pointers_, " ");
    const auto has_key = [&](std::string_view pointer) {
      return contains(text, '"' + std::string(pointer.substr(pointer.rfind('/') + 1)) + '"');
    };
    if (std::ranges::any_of(pointers, has_key)) {
      if (tree_.add(Json::memory_for(text))) return false;
      const Json message = Json::parse_leniently(text);
      for (const std::string_view pointer : pointers) note(message, pointer);
    }
    held_.clear();
    tree_.clear();
    return true;
  }

  void note(const Json& value, std::string_view pointer) const {
    const Halves halves = cut(pointer, "/*");
    const Json found = value.at(halves.before);
    if (halves.found) {
      for (const Json& item : found.items()) note(item, halves.after);
    } else if (const std::string_view id = found.view(); !id.empty() && !contains(asked_, id)) {
      scope_.session.issued().add_id(id);
    }
  }

  const ReplyScope& scope_;
  std::string pointers_;
  // A call that changes a stored thing is answered with the id that its own path has.
  std::string asked_ = percent_decode(percent_decode(scope_.request.target));
  bool is_socket_ = false;
  bool is_stream_ = false;
  std::string head_;
  std::optional<FrameHead> frame_;
  HeldBytes held_;
  MemoryCharge tree_;
};

}  // namespace

FilterPtr given_id_filter(const ReplyScope& scope, std::string_view pointers) {
  return std::make_unique<GivenIdFilter>(scope, pointers);
}

}  // namespace outgate
