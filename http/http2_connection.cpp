#include "http/http2_connection.hpp"

#include <array>
#include <cstdlib>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "http/hop_fields.hpp"

namespace outgate {
namespace {

// A sandbox is next door, so small windows cost it nothing. The connection's window has room for every
// stream, so that slow ones never stall the others.
constexpr uint32_t kSandboxStreamWindow = 64 * kKiB;
constexpr int32_t kSandboxConnectionWindow = 2 * Http2Connection::kMaxStreams * kSandboxStreamWindow;
constexpr uint32_t kOriginStreamWindow = 256 * kKiB;
constexpr int32_t kOriginConnectionWindow = 64 * kMiB;

constexpr size_t kFrameHeaderSize = 9;
constexpr uint64_t kResetBurst = 1000;
constexpr uint64_t kResetsPerSecond = 33;
constexpr size_t kMaxContinuations = 8;
constexpr size_t kMaxQueuedFrames = 2000;
constexpr double kEarnedByUsefulFrame = 8;
constexpr Duration kQuietBeforePing = std::chrono::milliseconds(200);
constexpr Duration kTimeToAnswerPing = std::chrono::seconds(1);
constexpr Duration kGoodbyeTime = std::chrono::seconds(2);

std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// nghttp2 copies each field, secrets among them.
nghttp2_mem wiping_heap() {
  return {.malloc = [](size_t size, void*) { return allocate(size); },
          .free = [](void* block, void*) { wipe_and_free(block); },
          .calloc = [](size_t count, size_t size, void*) { return std::calloc(count, size); },
          .realloc = [](void* block, size_t size, void*) { return resize_and_wipe(block, size); }};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

struct Http2Callbacks {
  static Http2Connection& of(void* data) { return *static_cast<Http2Connection*>(data); }

  static int on_headers_begin(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      of(data).open_stream(frame->hd.stream_id);
    return 0;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                       void* data) {
    if (Http2Stream* stream = of(data).find(frame->hd.stream_id)) {
      stream->on_field(text_of(name, name_size), text_of(value, value_size));
    }
    return 0;
  }

  static int on_data(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                     size_t size, void* data) {
    Http2Connection& connection = of(data);
    Http2Stream* stream = connection.find(id);
    connection.overhead_.earn(kEarnedByUsefulFrame);
    if (stream != nullptr) stream->on_data(text_of(bytes, size));
    if (stream == nullptr || connection.role_ == Http2Connection::Role::client)
      nghttp2_session_consume_connection(session, size);
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& connection = of(data);
    if (!std::exchange(connection.heard_peer_, true)) connection.settled_.notify();
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) connection.may_ping_ = true;
    if (Http2Stream* stream = connection.find(frame->hd.stream_id)) {
      if (frame->hd.type == NGHTTP2_HEADERS) stream->on_fields_end(ends_stream(*frame));
      if (frame->hd.type == NGHTTP2_RST_STREAM) stream->reset_by_peer_ = true;
      if (ends_stream(*frame)) stream->on_end();
    }
    return 0;
  }

  // nghttp2 would report the stream closed only when it has sent the reset.
  static int on_invalid_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, int /*error*/,
                              void* data) {
    if (Http2Stream* stream = of(data).find(frame->hd.stream_id)) stream->on_close(NGHTTP2_PROTOCOL_ERROR);
    return 0;
  }

  static int on_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& connection = of(data);
    const int32_t id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_RST_STREAM) return on_reset_sent(connection, frame->rst_stream.error_code);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
      connection.break_off(Reason::malformed_request, "it broke the rules of HTTP/2");
    }
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;

    connection.overhead_.earn(kEarnedByUsefulFrame);
    if (Http2Stream* stream = connection.find(id)) stream->on_sent(ends_stream(*frame));

    return 0;
  }

  // nghttp2 limits only the resets that a peer sends. It can provoke ours instead, to the same effect.
  static int on_reset_sent(Http2Connection& connection, uint32_t code) {
    const bool is_own = code == NGHTTP2_NO_ERROR || code == NGHTTP2_CANCEL || code == NGHTTP2_INTERNAL_ERROR;
    if (is_own || connection.provoked_resets_.spend()) return 0;
    return connection.break_off(Reason::limit_exceeded, "it provoked a flood of HTTP/2 resets");
  }

  static int on_close(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* data) {
    if (Http2Stream* stream = of(data).find(id)) stream->on_close(code);
    return 0;
  }

  static ssize_t provide(nghttp2_session* /*session*/, int32_t id, uint8_t* room, size_t size,
                         uint32_t* flags, nghttp2_data_source* /*source*/, void* data) {
    Http2Stream* stream = of(data).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;  // Its reset is on the way.
    return stream->provide({reinterpret_cast<char*>(room), size}, *flags);
  }

  static nghttp2_session* open(Http2Connection& connection) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    const Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del> callbacks_owner(callbacks);
    if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
    const Handle<nghttp2_option, nghttp2_option_del> options_owner(options);

    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_headers_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options,
                                                                     1);  // Values are trimmed instead.
    nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxHeadSize);
    nghttp2_option_set_peer_max_concurrent_streams(options, Http2Connection::kMaxStreams);
    // These two are the defaults. Naming them makes a library without the fixes for CVE-2023-44487 and
    // CVE-2024-28182 fail to link.
    nghttp2_option_set_stream_reset_rate_limit(options, kResetBurst, kResetsPerSecond);
    nghttp2_option_set_max_continuations(options, kMaxContinuations);

    nghttp2_session* session = nullptr;
    const auto create = connection.role_ == Http2Connection::Role::server ? nghttp2_session_server_new3
                                                                          : nghttp2_session_client_new3;
    nghttp2_mem heap = wiping_heap();
    if (create(&session, callbacks, &connection, options, &heap) != 0) throw std::bad_alloc();
    return session;
  }
};

nghttp2_data_provider Http2Stream::provider() { return {{}, Http2Callbacks::provide}; }

bool Http2Connection::Allowance::spend() {
  const Instant now = Loop::current().now();
  earn(std::chrono::duration<double>(now - std::exchange(refilled_, now)).count() * per_second_);
  return --left_ >= 0;
}

Http2Connection::Http2Connection(Stream& transport, Role role)
    : transport_(transport), role_(role), session_(Http2Callbacks::open(*this)) {
  const bool is_server = role == Role::server;
  if (is_server) frame_left_ = kHttp2Preface.size();
  const auto settings = std::to_array<nghttp2_settings_entry>(
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, is_server ? kSandboxStreamWindow : kOriginStreamWindow},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeadSize},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}});
  nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, settings.data(),
                          settings.size() - (is_server ? 1 : 0));
  nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, 0,
                                        is_server ? kSandboxConnectionWindow : kOriginConnectionWindow);
}

// gRPC servers drop a peer that pings again before they have sent anything, so that is never done.
void Http2Connection::ping_if_quiet() {
  const Instant now = Loop::current().now();
  if (!last_read_ || now - *last_read_ < kQuietBeforePing || !std::exchange(may_ping_, false)) return;
  nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
  pinged_ = now;
}

bool Http2Connection::seems_dead() const {
  return pinged_ && Loop::current().now() - *pinged_ > kTimeToAnswerPing;
}

Http2Stream* Http2Connection::find(int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second;
}

void Http2Connection::attach(Http2Stream& stream) { streams_[stream.id()] = &stream; }

void Http2Connection::detach(const Http2Stream& stream) {
  streams_.erase(stream.id());
  if (streams_.empty() && open_) idle_.set(idle_limit_);
}

int Http2Connection::break_off(Reason reason, std::string_view detail) {
  if (!fault_) fault_ = {reason, std::string(detail)};
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

// nghttp2 says nothing of the frames that it ignores, so frames are counted here, from their headers.
bool Http2Connection::pay_for_frames(std::string_view bytes) {
  while (bytes.size() > frame_left_) {
    bytes.remove_prefix(std::exchange(frame_left_, 0));
    const std::string_view part = bytes.substr(0, kFrameHeaderSize - frame_header_.size());
    frame_header_ += part;
    bytes.remove_prefix(part.size());
    if (frame_header_.size() < kFrameHeaderSize) return true;

    ByteReader header(frame_header_);
    frame_left_ = header.number(3);
    const bool carries_data =
        header.u8() == NGHTTP2_DATA && (header.u8() & NGHTTP2_FLAG_PADDED) == 0 && frame_left_ > 0;
    frame_header_.clear();
    if (!carries_data && !overhead_.spend()) return false;
  }
  frame_left_ -= bytes.size();
  return true;
}

Task<> Http2Connection::read() {
  Buffer& input = transport_.input();
  for (;;) {
    // A peer that does not read cannot go on adding to what waits for it.
    while (nghttp2_session_get_outbound_queue_size(session()) > kMaxQueuedFrames) co_await drained_.wait();
    const Io state = input.empty() ? transport_.fill() : Io::done;
    if (state == Io::ended || state == Io::broken) co_return;
    if (state == Io::later) {
      co_await transport_.readable().wait();
      continue;
    }
    last_read_ = Loop::current().now();
    pinged_.reset();
    if (!pay_for_frames(input.view())) {
      break_off(Reason::limit_exceeded, "it sent a flood of HTTP/2 frames that carry nothing");
      co_return;
    }
    const ssize_t result =
        nghttp2_session_mem_recv(session(), reinterpret_cast<const uint8_t*>(input.data()), input.size());
    input.consume(input.size());
    after_reading();
    has_output_.notify();
    if (result == NGHTTP2_ERR_FLOODED)
      break_off(Reason::limit_exceeded, "it sent a flood of HTTP/2 pings or settings");
    if (result < 0) {
      break_off(Reason::malformed_request,
                fmt::format("it broke the rules of HTTP/2 ({})", nghttp2_strerror(static_cast<int>(result))));
      co_return;
    }
  }
}

// nghttp2 gives its output in tiny pieces. False if it has failed.
bool Http2Connection::gather_output() {
  while (transport_.queued() < kReadSize - 16 * kKiB) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &bytes);
    if (size <= 0) return size == 0;
    transport_.put(text_of(bytes, static_cast<size_t>(size)));
  }
  return true;
}

Task<> Http2Connection::write(Duration stall) {
  Deadline stalled(transport_.socket().writable());
  while (gather_output()) {
    drained_.notify();
    if (transport_.queued() == 0) {
      if (nghttp2_session_want_read(session()) == 0) co_return;
      co_await has_output_.wait();
      continue;
    }
    stalled.set(stall);
    Io state = transport_.flush_now();
    for (; state == Io::later && !stalled.expired(); state = transport_.flush_now())
      co_await transport_.socket().writable().wait();
    // What a peer sent before it closed is still to be read, so then the reader is left to end the
    // connection.
    if (state == Io::broken) co_await sleep_for(kGoodbyeTime);
    if (state != Io::done) co_return;
  }
}

Task<> Http2Connection::say_goodbye() {
  nghttp2_session_terminate_session(session(), fault_ ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_NO_ERROR);
  gather_output();
  transport_.put_end();
  co_await with_timeout(kGoodbyeTime, transport_.flush());
}

Task<Refusal> Http2Connection::run(Duration idle, Duration stall) {
  idle_limit_ = idle;
  idle_.set(idle);
  {
    const Job writer(write(stall), &ended_);
    const Job reader(read(), &ended_);
    while (!writer.done() && !reader.done() && !(idle_.expired() && streams_.empty())) co_await ended_.wait();
  }
  open_ = false;
  settled_.notify();
  for (const auto& [id, stream] : streams_) stream->on_close(std::nullopt);
  after_reading();
  Refusal fault = fault_;
  co_await say_goodbye();
  co_return fault;
}

}  // namespace outgate
