#include "proxy/downstream/downstream.hpp"

#include <memory>
#include <vector>

#include "http/hop_fields.hpp"
#include "http/http2_connection.hpp"

namespace outgate {
namespace {

class Http2Client final : public Client {
 public:
  Http2Client(Http2Connection& connection, int32_t id) : stream_(connection) {
    stream_.adopt(id);
    stream_.when_closed = &changed();
  }

  Http2Stream& stream() { return stream_; }

  Chunk take() override { return stream_.take(); }
  Event& readable() override { return stream_.readable(); }
  void put_head(const Response& response) override { stream_.put_response(response); }
  void put(std::string_view bytes) override { stream_.put(bytes); }
  void put_end(const Fields& trailers) override { stream_.put_end(trailers); }
  Task<bool> flush() override { return stream_.flush(); }
  void abort() override { stream_.reset(NGHTTP2_INTERNAL_ERROR); }
  bool gone() const override { return stream_.is_closed() && !stream_.has_sent_end(); }

 private:
  Http2Stream stream_;
};

// HTTP/2 lets a client send its cookies one by one. HTTP/1 wants them in one field (RFC 9113, 8.2.3).
void join_cookies(Fields& fields) {
  std::string joined;
  for (const Field& field : fields) {
    if (field.name == "cookie") joined.append(joined.empty() ? "" : "; ").append(field.value);
  }
  if (joined.empty()) return;
  remove_field(fields, "cookie");
  fields.push_back({"cookie", std::move(joined)});
}

ParsedRequest translate(Http2Stream::Block block, const Http2Stream& stream) {
  ParsedRequest parsed;
  Request& request = parsed.request;
  request.method = take_pseudo_field(block.fields, ":method");
  request.target = take_pseudo_field(block.fields, ":path");
  const std::optional<Scheme> scheme = parse_scheme(take_pseudo_field(block.fields, ":scheme"));
  const std::string authority = take_pseudo_field(block.fields, ":authority");
  const HopFields hop = take_hop_fields(block.fields);
  request.authority = hop.host.value_or("");
  request.fields = std::move(block.fields);
  request.is_http2 = true;
  parsed.proxy_authorization = hop.proxy_authorization;
  join_cookies(request.fields);

  const bool is_empty = hop.length == 0 || (stream.peer_has_ended() && !stream.has_input());
  request.framing = {!is_empty, hop.length};
  // Many HTTP/1 servers refuse these without a length.
  if (is_empty && (request.method == "POST" || request.method == "PUT" || request.method == "PATCH"))
    request.framing.length = 0;

  if (scheme) parsed.url = Destination::parse(*scheme, authority.empty() ? request.authority : authority);
  if (block.too_large) {
    parsed.fault = {Reason::limit_exceeded, "its head is larger than 64 KiB, or has more than 256 headers"};
  } else if (!parsed.url || !hop.fault.empty()) {
    parsed.fault = {Reason::malformed_request,
                    std::string(parsed.url ? hop.fault : "it has no valid :scheme and :authority")};
  }
  return parsed;
}

class Http2Server final : public Http2Connection {
 public:
  Http2Server(Stream& transport, RequestHandler handler)
      : Http2Connection(transport, Role::server), handler_(handler) {}

  // The connection has ended, so each request that is left is about to see that its client has gone.
  Task<> until_requests_end() {
    while (requests_.size() > 0) co_await requests_.shrunk().wait();
  }

 private:
  void open_stream(int32_t id) override { begun_.push_back(std::make_unique<Http2Client>(*this, id)); }

  void after_reading() override {
    for (std::unique_ptr<Http2Client>& client : std::exchange(begun_, {}))
      requests_.spawn(serve(std::move(client)));
  }

  Task<ParsedRequest> read_request(Http2Stream& stream);
  Task<> serve(std::unique_ptr<Http2Client> client);

  RequestHandler handler_;
  std::vector<std::unique_ptr<Http2Client>> begun_;
  JobSet requests_;
};

Task<ParsedRequest> Http2Server::read_request(Http2Stream& stream) {
  Deadline deadline(stream.readable());
  std::optional<Http2Stream::Block> block;
  for (bool timing = false;; timing = true) {
    if (!block) block = stream.take_head();
    // Some clients end even a GET with an empty DATA frame. Whether it has a body is known only then.
    const std::string_view method = block ? field_value(block->fields, ":method") : "";
    const bool is_known =
        (method != "GET" && method != "HEAD") || stream.peer_has_ended() || stream.has_input();
    if ((block && is_known) || stream.is_closed() || deadline.expired()) break;
    if (!timing) deadline.set(std::min(handler_.idle(), kHeadTime));
    co_await stream.readable().wait();
  }

  const bool is_whole = block.has_value();
  if (!is_whole) block = stream.unfinished_head();
  ParsedRequest parsed = translate(std::move(*block), stream);
  const bool broke_rules = stream.is_closed() && stream.close_code() && !stream.was_reset_by_peer();
  if (!is_whole || broke_rules) parsed.fault = {Reason::malformed_request, "it is not well-formed HTTP/2"};
  co_return parsed;
}

Task<> Http2Server::serve(std::unique_ptr<Http2Client> client) {
  ParsedRequest parsed = co_await read_request(client->stream());
  co_await handler_.handle(*client, parsed);
}

}  // namespace

Task<> serve_http2(Stream& transport, RequestHandler handler) {
  Http2Server server(transport, handler);
  Refusal fault = co_await server.run(handler.idle(), handler.idle());
  co_await server.until_requests_end();
  if (fault) handler.record_fault(std::move(fault));
}

}  // namespace outgate
