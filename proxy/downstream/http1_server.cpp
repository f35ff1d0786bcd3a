#include "proxy/downstream/downstream.hpp"

#include <fmt/format.h>

#include "http/http1_wire.hpp"

namespace outgate {
namespace {

class Http1Client final : public Client {
 public:
  explicit Http1Client(Stream& stream)
      : stream_(stream), wire_(stream), deadline_(stream.socket().readable()) {}
  ~Http1Client() override { stream_.socket().on_hangup = nullptr; }

  // False if the connection ends, or stays idle, before another request begins.
  Task<bool> read_request(Duration idle, ParsedRequest& parsed);
  void accept_connect();
  bool is_reusable() const { return keep_alive_ && !gone_ && wire_.has_put_end(); }

  Chunk take() override { return wire_.take(); }
  Event& readable() override { return stream_.readable(); }
  void put_head(const Response& response) override;
  void put(std::string_view bytes) override { wire_.put(bytes); }
  void put_end(const Fields& trailers) override;
  Task<bool> flush() override { return stream_.flush(); }
  void abort() override;
  bool gone() const override { return gone_; }

 private:
  void translate(ParsedRequest& parsed);
  void put_status_line(int status, std::string_view phrase);
  void on_hangup();

  Stream& stream_;
  Http1Wire wire_;
  Deadline deadline_;
  bool keep_alive_ = false;
  bool is_head_ = false;
  bool replying_ = false;
  bool switched_ = false;
  bool probed_ = false;
  bool letter_sent_ = false;
  bool gone_ = false;
};

Task<bool> Http1Client::read_request(Duration idle, ParsedRequest& parsed) {
  Http1Parser& parser = wire_.parser();
  parser.start(Http1Parser::Expect::request);
  stream_.socket().on_hangup = nullptr;
  keep_alive_ = replying_ = false;

  Http1Parser::Progress progress = parser.read_head(stream_.input());
  if (progress == Http1Parser::Progress::incomplete) deadline_.set(idle);
  for (bool timing_head = false; progress == Http1Parser::Progress::incomplete;) {
    if (parser.has_begun() && !std::exchange(timing_head, true)) deadline_.set(std::min(idle, kHeadTime));
    const Io state = stream_.fill();
    if (state == Io::done) {
      co_await OthersFirst();
      progress = parser.read_head(stream_.input());
    } else if (state == Io::later && !deadline_.expired()) {
      co_await stream_.readable().wait();
    } else if (parser.has_begun()) {
      break;
    } else {
      co_return false;
    }
  }

  is_head_ = parser.head().method == "HEAD";
  parsed.request.method = std::move(parser.head().method);
  parsed.request.target = std::move(parser.head().target);
  if (progress == Http1Parser::Progress::incomplete) {
    parsed.fault = {Reason::malformed_request, "its head was never finished"};
  } else if (progress == Http1Parser::Progress::too_large) {
    parsed.fault = {Reason::limit_exceeded, std::string(parser.fault())};
  } else if (progress == Http1Parser::Progress::malformed || !wire_.look_ahead()) {
    parsed.fault = {Reason::malformed_request,
                    fmt::format("it is not well-formed HTTP ({})", parser.fault())};
  }
  translate(parsed);
  stream_.socket().on_hangup = [this] { on_hangup(); };
  if (stream_.socket().hung_up()) on_hangup();
  co_return true;
}

void Http1Client::translate(ParsedRequest& parsed) {
  Http1Parser::Head& head = wire_.parser().head();
  Request& request = parsed.request;
  request.authority = head.hop.host.value_or("");
  request.fields = std::move(head.fields);
  request.framing = head.framing;
  parsed.proxy_authorization = std::move(head.hop.proxy_authorization);
  if (lists_token(head.hop.upgrade, kWebSocket)) request.upgrade = kWebSocket;
  if (!request.target.starts_with('/')) {
    if (std::optional<Url> url = Url::parse(request.target)) {
      parsed.url = std::move(url->destination);
      request.target = std::move(url->target);
    }
  }
  if (!parsed.fault && !head.is_http10 && request.authority.empty() && request.method != "CONNECT") {
    parsed.fault = {Reason::malformed_request, "it has no Host header"};
  }
  keep_alive_ = head.keeps_alive() && !parsed.fault;
}

// A client that has closed looks the same as one that has only finished sending. Every reply starts with the
// same letter, so that is sent ahead: a closed socket answers it with a reset.
void Http1Client::on_hangup() {
  if (switched_) return;
  if (stream_.socket().broken() || (replying_ && stream_.tls() != nullptr && !probed_)) {
    gone_ = true;
    changed().notify();
  } else if (!replying_ && !std::exchange(probed_, true)) {
    stream_.put("H");
    stream_.flush_now();
    letter_sent_ = true;
  }
}

void Http1Client::put_status_line(int status, std::string_view phrase) {
  const std::string_view version = std::exchange(letter_sent_, false) ? "TTP/1.1 " : "HTTP/1.1 ";
  wire_.put_line({version, fmt::format_int(status).c_str(), " ", phrase});
}

void Http1Client::accept_connect() {
  put_status_line(200, "Connection established");
  wire_.put_line({});
}

void Http1Client::put_head(const Response& response) {
  const bool is_http10 = wire_.parser().head().is_http10;
  switched_ = response.status == 101;
  if (response.status < 200 && is_http10 && !switched_) return;
  put_status_line(response.status, response.phrase);
  if (switched_) {
    keep_alive_ = false;
    wire_.put_field("Connection", "Upgrade");
    wire_.put_field("Upgrade", response.upgrade);
  } else if (response.status >= 200) {
    replying_ = true;
    const bool ends_with_close = is_http10 && response.framing.has_body && !response.framing.length;
    keep_alive_ = keep_alive_ && wire_.parser().body_is_done() && !ends_with_close;
    if (!keep_alive_ || is_http10) wire_.put_field("Connection", keep_alive_ ? "keep-alive" : "close");
  }
  // HTTP/2 can end a reply with its head. Here that takes a length, wherever a body is possible.
  Framing framing = response.framing;
  if (!framing.has_body && !is_head_ && status_has_body(response.status)) framing.length = 0;
  wire_.put_fields_and_framing(response.fields, framing, !is_http10);
  if (switched_) wire_.switch_protocols();
}

// The end of a connection that is not kept leaves together with its last reply.
void Http1Client::put_end(const Fields& trailers) {
  wire_.put_end(trailers);
  if (!keep_alive_ && wire_.parser().body_is_done()) stream_.put_end();
}

void Http1Client::abort() {
  stream_.socket().reset_on_close(true);
  gone_ = true;
}

// Serves requests for as long as more of the client's bytes are at hand. True if the connection is then idle.
Task<bool> serve_burst(Stream& stream, RequestHandler& handler, std::optional<Destination>* target) {
  Http1Client client(stream);
  do {
    ParsedRequest parsed;
    const bool began = co_await client.read_request(handler.idle(), parsed);
    if (!began) co_return false;
    if (parsed.request.method != "CONNECT" || target == nullptr) {
      co_await handler.handle(client, parsed);
      continue;
    }
    *target = co_await handler.handle_connect(client, parsed);
    if (*target) {
      client.accept_connect();
      co_return false;
    }
  } while (client.is_reusable() && (!stream.input().empty() || stream.socket().hung_up()));
  if (client.is_reusable()) co_return true;
  if (!client.gone()) co_await stream.finish();
  co_return false;
}

}  // namespace

// An idle connection holds only this task, and no parser.
Task<> serve_http1(Stream& stream, RequestHandler handler, std::optional<Destination>* target) {
  Deadline idle(stream.socket().readable());
  for (bool is_open = true; is_open;) {
    idle.set(handler.idle());
    Io state = stream.input().empty() ? stream.fill() : Io::done;
    for (; state == Io::later && !idle.expired(); state = stream.fill()) co_await stream.readable().wait();
    if (state != Io::done) break;
    co_await OthersFirst();
    is_open = co_await serve_burst(stream, handler, target);
  }
}

}  // namespace outgate
