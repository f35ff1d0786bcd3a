#include "proxy/downstream/http2_server.hpp"

#include <memory>
#include <vector>

#include "proxy/downstream/exchange.hpp"
#include "http/hop_fields.hpp"
#include "http/http2_connection.hpp"

namespace outgate {
namespace {

class Http2Client final : public Client {
 public:
  Http2Client(Http2Connection& connection, int32_t id) : channel_(connection) {
    channel_.adopt(id);
    channel_.when_closed = &changed();
  }

  Http2Channel& channel() { return channel_; }

  Piece take() override { return channel_.take(); }
  Event& readable() override { return channel_.readable(); }
  void put_head(const Response& response) override { channel_.put_response(response); }
  void put(std::string_view bytes) override { channel_.put(bytes); }
  void put_end(const Fields& trailers) override { channel_.put_end(trailers); }
  Task<bool> flush() override { return channel_.flush(); }
  void abort() override { channel_.reset(NGHTTP2_INTERNAL_ERROR); }
  bool gone() const override { return channel_.is_closed() && !channel_.has_sent_end(); }

 private:
  Http2Channel channel_;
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

Incoming translate(Http2Channel::Block block, const Http2Channel& channel) {
  Incoming incoming;
  Request& request = incoming.request;
  request.method = take_pseudo_field(block.fields, ":method");
  request.target = take_pseudo_field(block.fields, ":path");
  const std::optional<Scheme> scheme = parse_scheme(take_pseudo_field(block.fields, ":scheme"));
  const std::string authority = take_pseudo_field(block.fields, ":authority");
  const HopFields hop = take_hop_fields(block.fields);
  request.authority = hop.host.value_or("");
  request.fields = std::move(block.fields);
  request.is_http2 = true;
  incoming.proxy_authorization = hop.proxy_authorization;
  join_cookies(request.fields);

  const bool is_empty = hop.length == 0 || (channel.peer_has_ended() && !channel.has_input());
  request.framing = {!is_empty, hop.length};
  // Many HTTP/1 servers refuse these without a length.
  if (is_empty && (request.method == "POST" || request.method == "PUT" || request.method == "PATCH"))
    request.framing.length = 0;

  if (scheme) incoming.url = Destination::parse(*scheme, authority.empty() ? request.authority : authority);
  if (block.too_large) {
    incoming.fault = {Reason::limit_exceeded, "its head is larger than 64 KiB, or has more than 256 headers"};
  } else if (!incoming.url || !hop.fault.empty()) {
    incoming.fault = {Reason::malformed_request,
                      std::string(incoming.url ? hop.fault : "it has no valid :scheme and :authority")};
  }
  return incoming;
}

class Http2Server final : public Http2Connection {
 public:
  Http2Server(Context& context, Stream& stream, Approach& approach)
      : Http2Connection(stream, Role::server), context_(context), approach_(approach) {}

  // The connection has ended, so each request that is left is about to see that its client has gone.
  Task<> until_requests_end() {
    while (requests_.size() > 0) co_await requests_.shrunk().wait();
  }

 private:
  void open_channel(int32_t id) override { begun_.push_back(std::make_unique<Http2Client>(*this, id)); }

  void after_reading() override {
    for (std::unique_ptr<Http2Client>& client : std::exchange(begun_, {}))
      requests_.spawn(serve(std::move(client)));
  }

  Task<Incoming> read_request(Http2Channel& channel);
  Task<> serve(std::unique_ptr<Http2Client> client);

  Context& context_;
  Approach& approach_;
  std::vector<std::unique_ptr<Http2Client>> begun_;
  JobSet requests_;
};

Task<Incoming> Http2Server::read_request(Http2Channel& channel) {
  Deadline deadline(channel.readable());
  std::optional<Http2Channel::Block> block;
  for (bool timing = false;; timing = true) {
    if (!block) block = channel.take_head();
    // Some clients end even a GET with an empty DATA frame. Whether it has a body is known only then.
    const std::string_view method = block ? field_value(block->fields, ":method") : "";
    const bool is_known =
        (method != "GET" && method != "HEAD") || channel.peer_has_ended() || channel.has_input();
    if ((block && is_known) || channel.is_closed() || deadline.expired()) break;
    if (!timing) deadline.set(std::min(context_.idle(), kHeadTime));
    co_await channel.readable().wait();
  }

  const bool is_whole = block.has_value();
  if (!is_whole) block = channel.unfinished_head();
  Incoming incoming = translate(std::move(*block), channel);
  const bool broke_rules = channel.is_closed() && channel.close_code() && !channel.was_reset_by_peer();
  if (!is_whole || broke_rules) incoming.fault = {Reason::malformed_request, "it is not well-formed HTTP/2"};
  co_return incoming;
}

Task<> Http2Server::serve(std::unique_ptr<Http2Client> client) {
  Incoming incoming = co_await read_request(client->channel());
  co_await exchange(context_, *client, approach_, incoming);
}

}  // namespace

Task<> serve_http2(Context& context, Stream& stream, Approach& approach) {
  Http2Server server(context, stream, approach);
  Refusal fault = co_await server.run(context.idle(), context.idle());
  co_await server.until_requests_end();
  if (!fault) co_return;
  Crossing crossing{.kind = CrossingKind::tunnel, .refusal = std::move(fault)};
  if (approach.destination) crossing.aim_at(*approach.destination);
  approach.had_request = true;
  context.session.record(crossing);
}

}  // namespace outgate
