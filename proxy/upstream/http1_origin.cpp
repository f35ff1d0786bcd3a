#include "proxy/upstream/http1_pool.hpp"

#include "http/http1_wire.hpp"

namespace outgate {
namespace {

class Http1Origin final : public Origin {
 public:
  Http1Origin(ConnectionPtr connection, Http1Pool& pool)
      : upstream_(std::move(connection)), pool_(pool), wire_(upstream_->stream) {}

  ~Http1Origin() override {
    if (keep_alive_ && !withdrawn_ && wire_.parser().body_is_done() && wire_.has_put_end() &&
        upstream_->stream.queued() == 0) {
      pool_.give(std::move(upstream_));
    } else if (!wire_.has_put_end()) {
      upstream_->stream.socket().reset_on_close(
          true);  // What the kernel still holds of it must not leave later.
    }
  }

  void put_head(const Destination& destination, const Request& request) override {
    expect_ =
        request.method == "HEAD" ? Http1Parser::Expect::response_to_head : Http1Parser::Expect::response;
    wire_.parser().start(expect_);
    const std::string authority = destination.authority();
    const CompanyProxy* proxy = upstream_->forwarder;
    wire_.put_line(
        {request.method, " ", proxy != nullptr ? "http://" + authority : "", request.target, " HTTP/1.1"});
    wire_.put_field("Host", authority);
    if (proxy != nullptr && !proxy->authorization.empty())
      wire_.put_field("Proxy-Authorization", proxy->authorization.expose());
    if (!request.upgrade.empty()) {
      wire_.put_field("Connection", "Upgrade");
      wire_.put_field("Upgrade", request.upgrade);
    }
    wire_.put_fields_and_framing(request.fields, request.framing, true);
  }

  void receive() override { upstream_->stream.fill(); }

  Head take_head(Response& response) override {
    Http1Parser& parser = wire_.parser();
    for (;;) {
      heard_ = heard_ || !upstream_->stream.input().empty();
      const Http1Parser::Progress progress = parser.read_head(upstream_->stream.input());
      if (progress == Http1Parser::Progress::complete) break;
      if (progress != Http1Parser::Progress::incomplete) return Head::malformed;
      const Io state = upstream_->stream.fill();
      if (state == Io::later) return Head::later;
      if (state != Io::done) return upstream_->reused && !heard_ ? Head::stale : Head::lost;
    }
    Http1Parser::Head& head = parser.head();
    response = {head.status, std::move(head.phrase), std::move(head.fields), head.framing,
                std::move(head.hop.upgrade)};
    // Squid's error pages can repeat the request, with the proxy's password.
    if (upstream_->forwarder != nullptr &&
        (response.status == 407 || !field_value(response.fields, "X-Squid-Error").empty())) {
      return Head::proxy_failed;
    }
    if (response.status == 101) {
      wire_.switch_protocols();
    } else if (response.status < 200) {
      parser.start(expect_);
    } else {
      keep_alive_ = head.keeps_alive();
    }
    return Head::ready;
  }

  Chunk take() override { return wire_.take(); }
  Event& readable() override { return upstream_->stream.readable(); }
  void put(std::string_view bytes) override { wire_.put(bytes); }
  void put_end(const Fields& trailers) override { wire_.put_end(trailers); }
  Task<bool> flush() override { return upstream_->stream.flush(); }
  void withdraw() override {
    if (upstream_->stream.queued() == 0) return;
    upstream_->stream.withdraw();
    withdrawn_ = true;
  }
  const Fields& trailers() const override { return wire_.parser().trailers(); }
  bool has_stopped_reading() const override { return upstream_->stream.socket().broken(); }
  const Address& address() const override { return upstream_->address; }
  bool may_need_retry(const Request& request) const override {
    return upstream_->reused && is_idempotent(request.method);
  }

 private:
  ConnectionPtr upstream_;
  Http1Pool& pool_;
  Http1Wire wire_;
  Http1Parser::Expect expect_ = Http1Parser::Expect::response;
  bool heard_ = false;
  bool withdrawn_ = false;
  bool keep_alive_ = false;
};

}  // namespace

std::unique_ptr<Origin> open_http1_origin(ConnectionPtr connection, Http1Pool& pool) {
  return std::make_unique<Http1Origin>(std::move(connection), pool);
}

}  // namespace outgate
