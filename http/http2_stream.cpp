#include "http/http2_stream.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "http/hop_fields.hpp"
#include "http/http2_connection.hpp"

namespace outgate {
namespace {

constexpr size_t kFieldOverhead = 32;  // RFC 9113, 6.5.2
constexpr size_t kMaxWaitingHeads = 32;
// Over a long round trip a narrow window caps a download, so a few streams that prove to be long get a wide
// one.
constexpr uint64_t kLongDownload = 128 * kKiB;
constexpr int32_t kWideWindow = 4 * kMiB;
constexpr int kMaxWideWindows = 4;

// Points into the fields, which nghttp2 copies, in lower case, when they are submitted.
class FieldList {
 public:
  FieldList& add(const Fields& fields) {
    list_.reserve(list_.size() + fields.size() + 1);
    for (const Field& field : fields) add(field.name, field.value);
    return *this;
  }

  void add_length(const Framing& framing) {
    if (!framing.length) return;
    length_ = std::to_string(*framing.length);
    add("content-length", length_);
  }

  void add(std::string_view name, std::string_view value) {
    const auto data = [](std::string_view text) {
      return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
    };
    list_.push_back({data(name), data(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }

  const nghttp2_nv* data() const { return list_.data(); }
  size_t size() const { return list_.size(); }

 private:
  std::vector<nghttp2_nv> list_;
  std::string length_;
};

}  // namespace

std::string take_pseudo_field(Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found == fields.end()) return {};
  std::string value = std::move(found->value);
  fields.erase(found);
  return value;
}

Http2Stream::~Http2Stream() {
  if (id_ <= 0) return;
  when_closed = nullptr;
  const bool is_server = connection_.role_ == Http2Connection::Role::server;
  // After a whole reply, NO_ERROR tells the client that the rest of its request is not needed (RFC
  // 9113, 8.1).
  if (!end_sent_ || !peer_ended_) reset(is_server && end_sent_ ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
  if (is_server) open_window(arrived_.size() + taken_.size());
  if (has_wide_window_) --connection_.wide_windows_;
  connection_.detach(*this);
}

void Http2Stream::adopt(int32_t id) {
  id_ = id;
  connection_.attach(*this);
}

void Http2Stream::put_request(const Fields& pseudo, const Fields& fields, const Framing& framing) {
  FieldList list;
  list.add(pseudo).add(fields).add_length(framing);
  has_body_ = framing.has_body;
  const nghttp2_data_provider body = provider();
  const int32_t id = nghttp2_submit_request(connection_.session(), nullptr, list.data(), list.size(),
                                            has_body_ ? &body : nullptr, nullptr);
  if (id < 0) return on_close(NGHTTP2_REFUSED_STREAM);
  adopt(id);
  connection_.has_output_.notify();
}

void Http2Stream::put_response(const Response& response) {
  if (closed_) return;
  const std::string status = std::to_string(response.status);
  FieldList list;
  list.add(":status", status);
  list.add(response.fields);
  if (response.status != 204) list.add_length(response.framing);
  if (response.status < 200) {
    nghttp2_submit_headers(connection_.session(), NGHTTP2_FLAG_NONE, id_, nullptr, list.data(), list.size(),
                           nullptr);
  } else {
    has_body_ = response.framing.has_body;
    const nghttp2_data_provider body = provider();
    nghttp2_submit_response(connection_.session(), id_, list.data(), list.size(),
                            has_body_ ? &body : nullptr);
  }
  connection_.has_output_.notify();
}

void Http2Stream::reset(uint32_t code) {
  if (closed_) return;
  nghttp2_submit_rst_stream(connection_.session(), NGHTTP2_FLAG_NONE, id_, code);
  connection_.has_output_.notify();
  on_close(code);
}

// nghttp2 does not enforce the limit that it advertises.
void Http2Stream::on_field(std::string_view name, std::string_view value) {
  block_.bytes += name.size() + value.size() + kFieldOverhead;
  block_.too_large = block_.too_large || block_.bytes > kMaxHeadSize || block_.fields.size() > kMaxFields;
  if (block_.too_large) return;
  if (block_.fields.empty()) block_.fields.reserve(16);
  block_.fields.push_back({std::string(name), std::string(trim(value, " \t"))});
}

void Http2Stream::on_fields_end(bool ends_stream) {
  Block block = std::exchange(block_, {});
  block.ends_stream = ends_stream;
  if (has_final_head_ ? block.too_large : heads_.size() == kMaxWaitingHeads)
    return reset(NGHTTP2_ENHANCE_YOUR_CALM);
  if (has_final_head_) {
    trailers_ = std::move(block.fields);
    take_hop_fields(trailers_);
    return;
  }
  has_final_head_ = !field_value(block.fields, ":status").starts_with('1');
  heads_.push_back(std::move(block));
  readable_.notify();
}

std::optional<Http2Stream::Block> Http2Stream::take_head() {
  if (heads_.empty()) return std::nullopt;
  Block block = std::move(heads_.front());
  heads_.erase(heads_.begin());
  return block;
}

void Http2Stream::on_data(std::string_view bytes) {
  arrived_ += bytes;
  readable_.notify();
}

void Http2Stream::on_end() {
  peer_ended_ = !closed_;
  readable_.notify();
}

void Http2Stream::on_sent(bool ends_stream) {
  head_sent_ = true;
  end_sent_ = ends_stream;
  if (ends_stream) writable_.notify();
}

void Http2Stream::on_close(std::optional<uint32_t> code) {
  if (std::exchange(closed_, true)) return;
  close_code_ = code;
  readable_.notify();
  writable_.notify();
  if (when_closed != nullptr) when_closed->notify();
}

void Http2Stream::open_window(size_t bytes) {
  if (bytes == 0 || !connection_.is_open()) return;
  if (connection_.role_ == Http2Connection::Role::server) {
    nghttp2_session_consume(connection_.session(), id_, bytes);
  } else {
    nghttp2_session_consume_stream(connection_.session(), id_, bytes);
    consumed_ += bytes;
    if (consumed_ >= kLongDownload && !has_wide_window_ && connection_.wide_windows_ < kMaxWideWindows) {
      has_wide_window_ = true;
      ++connection_.wide_windows_;
      nghttp2_session_set_local_window_size(connection_.session(), NGHTTP2_FLAG_NONE, id_, kWideWindow);
    }
  }
  connection_.has_output_.notify();
}

// Being asked for more shows that the last piece has been written onward.
Chunk Http2Stream::take() {
  open_window(taken_.size());
  taken_.clear();
  taken_.swap(arrived_);
  if (taken_.empty()) {
    taken_.shrink_to_fit();
    arrived_.shrink_to_fit();
  }
  if (peer_ended_) return {taken_, Chunk::State::last};
  if (!closed_ || !taken_.empty()) return {taken_};
  const bool broke_rules = close_code_ == NGHTTP2_PROTOCOL_ERROR && !reset_by_peer_;
  return {{}, broke_rules ? Chunk::State::malformed : Chunk::State::broken};
}

void Http2Stream::resume() {
  nghttp2_session_resume_data(connection_.session(), id_);
  connection_.has_output_.notify();
}

void Http2Stream::put(std::string_view bytes) {
  if (!has_body_ || closed_ || bytes.empty()) return;
  outgoing_.append(bytes);
  resume();
}

void Http2Stream::put_end(const Fields& trailers) {
  if (std::exchange(ending_, true) || !has_body_ || closed_) return;
  outgoing_trailers_ = trailers;
  resume();
}

ssize_t Http2Stream::provide(std::span<char> room, uint32_t& flags) {
  const size_t size = outgoing_.view().copy(room.data(), room.size());
  outgoing_.consume(size);
  if (!outgoing_.empty()) return static_cast<ssize_t>(size);
  outgoing_.trim();
  if (!ending_) {
    writable_.notify();
    return size == 0 ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(size);
  }
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!outgoing_trailers_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    FieldList list;
    list.add(outgoing_trailers_);
    if (nghttp2_submit_trailer(connection_.session(), id_, list.data(), list.size()) != 0)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  return static_cast<ssize_t>(size);
}

Task<bool> Http2Stream::flush() {
  while (!closed_ && (ending_ ? !end_sent_ : !outgoing_.empty())) co_await writable_.wait();
  co_return end_sent_ || !closed_;
}

}  // namespace outgate
