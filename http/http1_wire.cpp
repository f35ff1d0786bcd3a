#include "http/http1_wire.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace outgate {

bool Http1Wire::look_ahead() {
  ahead_ = parser_.read_body(stream_.input());
  if (ahead_->bytes.empty()) stream_.input().trim();
  return !ahead_->failed();
}

Chunk Http1Wire::take() {
  Chunk chunk = ahead_ ? *ahead_ : parser_.read_body(stream_.input());
  ahead_.reset();
  while (chunk.is_nothing_yet()) {
    const Io state = stream_.fill();
    if (state == Io::later) break;
    if (state == Io::done) {
      chunk = parser_.read_body(stream_.input());
    } else {
      chunk.state =
          state == Io::ended && parser_.body_runs_until_close() ? Chunk::State::last : Chunk::State::broken;
    }
  }
  return chunk;
}

void Http1Wire::put_fields_and_framing(const Fields& fields, const Framing& framing, bool may_chunk) {
  for (const Field& field : fields) put_field(field.name, field.value);
  ended_ = false;
  writing_ = !framing.has_body ? Writing::nothing
             : framing.length  ? Writing::counted
             : may_chunk       ? Writing::chunked
                               : Writing::until_close;
  unwritten_ = framing.length.value_or(0);
  if (framing.length) put_field("Content-Length", fmt::format_int(*framing.length).c_str());
  if (writing_ == Writing::chunked) put_field("Transfer-Encoding", "chunked");
  put_line({});
  // Only the end of the connection will end this body, so Outgate's death must not look like that.
  if (writing_ == Writing::until_close) stream_.socket().reset_on_close(true);
}

void Http1Wire::put(std::string_view bytes) {
  if (bytes.empty() || writing_ == Writing::nothing) return;
  if (writing_ == Writing::chunked) {
    put_line({fmt::format("{:x}", bytes.size())});
    stream_.put(bytes);
    put_line({});
  } else {
    // The other codec has checked the length. A byte beyond it here would be read as a new message.
    if (writing_ == Writing::counted && bytes.size() > std::exchange(unwritten_, unwritten_ - bytes.size()))
      fail("a body is longer than its length");
    stream_.put(bytes);
  }
}

void Http1Wire::put_end(const Fields& trailers) {
  if (std::exchange(ended_, true)) return;
  if (writing_ == Writing::chunked) {
    put_line({"0"});
    for (const Field& field : trailers) put_field(field.name, field.value);
    put_line({});
  } else if (writing_ == Writing::until_close) {
    stream_.put_end();
  }
}

void Http1Wire::switch_protocols() {
  ahead_.reset();
  parser_.read_until_close();
  writing_ = Writing::until_close;
  ended_ = false;
  stream_.socket().reset_on_close(true);
}

}  // namespace outgate
