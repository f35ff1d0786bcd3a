#include "proxy/upstream/http2_origin.hpp"

#include "base/text.hpp"
#include "http/hop_fields.hpp"

namespace outgate {
namespace {

class Http2Origin final : public Origin {
 public:
  explicit Http2Origin(std::shared_ptr<Http2Upstream> connection)
      : upstream_(std::move(connection)),
        stream_(*upstream_),
        reused_(std::exchange(upstream_->connection().reused, true)) {}

  void put_head(const Destination& destination, const Request& request) override {
    is_head_ = request.method == "HEAD";
    const Fields pseudo = {{":method", request.method},
                           {":scheme", destination.scheme == Scheme::https ? "https" : "http"},
                           {":authority", destination.authority()},
                           {":path", request.target}};
    upstream_->ping_if_quiet();
    stream_.put_request(pseudo, request.fields, request.framing);
  }

  Head take_head(Response& response) override {
    std::optional<Http2Stream::Block> block = stream_.take_head();
    if (!block) return stream_.is_closed() ? how_it_closed() : Head::later;
    heard_ = true;
    const uint64_t status = parse_unsigned(take_pseudo_field(block->fields, ":status")).value_or(0);
    const HopFields hop = take_hop_fields(block->fields);
    if (block->too_large || !hop.fault.empty() || status < 100 || status > 999 || status == 101)
      return Head::malformed;

    response = {static_cast<int>(status), std::string(usual_phrase(static_cast<int>(status))),
                std::move(block->fields)};
    const bool may_have_body = !is_head_ && status_has_body(response.status);
    response.framing = {may_have_body && !block->ends_stream, hop.length};
    return Head::ready;
  }

  Chunk take() override { return stream_.take(); }
  Event& readable() override { return stream_.readable(); }
  void put(std::string_view bytes) override { stream_.put(bytes); }
  void put_end(const Fields& trailers) override { stream_.put_end(trailers); }
  Task<bool> flush() override { return stream_.flush(); }
  void withdraw() override {
    if (stream_.id() > 0 && !stream_.has_sent_end()) stream_.reset(NGHTTP2_CANCEL);
  }
  const Fields& trailers() const override { return stream_.trailers(); }
  bool has_stopped_reading() const override { return stream_.is_closed(); }
  const Address& address() const override { return upstream_->connection().address; }
  bool may_need_retry(const Request& /*request*/) const override { return true; }

 private:
  // A stream above a GOAWAY's last id is reported as refused, too (RFC 9113, 8.7).
  Head how_it_closed() const {
    const std::optional<uint32_t>& code = stream_.close_code();
    if (code == NGHTTP2_PROTOCOL_ERROR && !stream_.was_reset_by_peer()) return Head::malformed;
    if (heard_) return Head::lost;
    if (code == NGHTTP2_HTTP_1_1_REQUIRED) return Head::wants_http1;
    if (code == NGHTTP2_REFUSED_STREAM || !stream_.has_sent_head()) return Head::unprocessed;
    return !code && reused_ ? Head::stale : Head::lost;
  }

  std::shared_ptr<Http2Upstream> upstream_;
  Http2Stream stream_;
  bool reused_;
  bool is_head_ = false;
  bool heard_ = false;
};

}  // namespace

bool Http2Upstream::has_room() const {
  const uint32_t most = std::min(
      kMaxStreams, nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  return is_open() && has_heard_peer() && !seems_dead() && !owned->stream.socket().hung_up() &&
         nghttp2_session_check_request_allowed(session()) != 0 && channel_count() < most;
}

std::unique_ptr<Origin> open_http2_origin(std::shared_ptr<Http2Upstream> connection) {
  return std::make_unique<Http2Origin>(std::move(connection));
}

}  // namespace outgate
