// Three tasks serve one request. carry() dials and brings the reply back, and upload() sends the request's
// body beside it, since an origin may answer before it has read everything. run() watches both, and cancels
// them when the client leaves or nothing has moved for too long.
#include "proxy/pipeline/pipeline.hpp"

#include "base/text.hpp"
#include "http/filtered_peer.hpp"
#include "proxy/pipeline/duplex.hpp"
#include "proxy/pipeline/pump.hpp"
#include "proxy/pipeline/retry_buffer.hpp"
#include "session/memory_charge.hpp"

namespace outgate {
namespace {

// An origin that ends each connection after a few requests turns many away, each time, through no fault of
// theirs.
constexpr int kMaxAttemptsIfUnprocessed = 100;
constexpr int kMaxAttempts = 5;
constexpr int kMaxInterimReplies = 16;

// Alt-Svc would send the client to a port or protocol that the fence rejects. And an origin may not pose as
// Outgate.
void drop_reserved_parts(Response& response) {
  if (response.phrase.starts_with("Outgate")) response.phrase = usual_phrase(response.status);
  std::erase_if(response.fields, [](const Field& field) {
    return equals_ignoring_case(field.name, "Alt-Svc") || (equals_ignoring_case(field.name, "Proxy-Status") &&
                                                           contains_ignoring_case(field.value, "outgate"));
  });
}

class Relay : NonMovable {
 public:
  Relay(Context& context, Permit& permit, Client& client, const Request& request, RequestBody& body,
        FilterChain& filters)
      : context_(context),
        permit_(permit),
        client_(client),
        request_(request),
        body_(body),
        filters_(filters),
        idle_(client.changed()) {}

  ~Relay() {
    permit_.on_revoked = nullptr;
    permit_.withdraw = nullptr;
  }

  Task<Refusal> run();

 private:
  Task<> carry();
  Task<Origin::Head> await_final_head(Response& response);
  Task<> pass_reply(Origin& origin, Response& response);
  Task<> download(Origin& origin, Peer& body, const Response& response);
  Task<> upload(Origin& origin);
  Task<> switch_protocols(Peer& origin, const Response& response);
  bool may_retry(Origin::Head head, int attempt) const;

  void stop(Result result, Refusal refusal = {});

  Context& context_;
  Permit& permit_;
  Client& client_;
  const Request& request_;
  RequestBody& body_;
  Chunk unsent_;
  FilterChain& filters_;
  Deadline idle_;
  std::unique_ptr<Origin> origin_;
  std::optional<Job> upload_;
  RetryBuffer retry_{context_.retry_bytes, body_.held};
  std::optional<Result> result_;
  Refusal refusal_;
  bool replying_ = false;
  bool replied_ = false;
  std::optional<uint64_t> reply_length_;
};

Task<Refusal> Relay::run() {
  idle_.set(context_.idle());
  permit_.on_revoked = &client_.changed();
  permit_.withdraw = [this] {
    if (origin_) origin_->withdraw();
  };
  if (!client_.gone() && !permit_.revocation()) {
    const Job work(carry(), &client_.changed());
    // A client that leaves with its reply may have left the end of its request to be read.
    while (!result_ && !work.done() && (replied_ || !client_.gone()) && !idle_.expired() &&
           !permit_.revocation())
      co_await client_.changed().wait();
    if (work.done()) stop(Result::failed, internal_error());  // Only an exception ends it with no result.
  }
  upload_.reset();
  origin_.reset();
  if (permit_.revocation()) stop(Result::refused, permit_.revocation());
  if (idle_.expired()) stop(Result::failed, idle_refusal());
  stop(client_.gone() ? Result::cancelled : Result::interrupted);

  permit_.end(*result_, refusal_);
  if (refusal_ && !replying_) co_return refusal_;
  if (result_ != Result::complete) client_.abort();
  co_return Refusal();
}

// The first cause stands.
void Relay::stop(Result result, Refusal refusal) {
  if (result_) return;
  // A client that has every byte need not wait for HTTP/2's end of stream.
  const bool has_all = replied_ || (client_.gone() && reply_length_ == permit_.outcome().received);
  result_ = result == Result::cancelled && has_all ? Result::complete : result;
  refusal_ = std::move(refusal);
  client_.changed().notify();
}

Task<> Relay::carry() {
  Response response;
  std::optional<Origin::Head> head;
  for (int attempt = 1; !head || may_retry(*head, attempt); ++attempt) {
    upload_.reset();
    origin_.reset();
    if (attempt > kMaxAttempts) co_await sleep_for(std::chrono::milliseconds(attempt));
    Upstreams::Opened opened = co_await context_.upstreams.open(permit_, request_, head, context_.idle());
    if (opened.failure) {
      stop(Result::failed, std::move(opened.failure));
      co_return;
    }
    origin_ = std::move(opened.origin);
    permit_.outcome().address = origin_->address();
    // The policy may have changed during the handshake.
    if (Refusal refusal =
            context_.dialer.may_have_reached(permit_) ? permit_.count_head() : withdrawn_address()) {
      stop(Result::refused, std::move(refusal));
      co_return;
    }
    origin_->put_head(permit_.destination(), request_);
    if (attempt == 1) {
      if (!origin_->may_need_retry(request_) || !retry_.could_hold(request_.framing.length.value_or(0)))
        retry_.give_up();
    } else {
      origin_->put(retry_.bytes());
    }
    if (request_.framing.has_body) {
      upload_.emplace(upload(*origin_), &origin_->readable());
    } else {
      origin_->put_end({});
      co_await origin_->flush();
    }
    head = co_await await_final_head(response);
    if (result_) co_return;
  }
  retry_.give_up();
  if (body_.on_sent && upload_ && upload_->done()) body_.on_sent();

  if (head == Origin::Head::ready) {
    permit_.outcome().status = response.status;
    co_await pass_reply(*origin_, response);
  } else if (head == Origin::Head::proxy_failed) {
    stop(Result::failed, proxy_refusal(response.status));
  } else if (head == Origin::Head::malformed) {
    stop(Result::failed, {Reason::upstream_malformed,
                          "the server's reply is not well-formed HTTP, or its head is too large"});
  } else {
    stop(Result::failed, {Reason::upstream_reset, "the server closed the connection without a reply"});
  }
}

bool Relay::may_retry(Origin::Head head, int attempt) const {
  if (!retry_.is_whole() ||
      attempt > (head == Origin::Head::unprocessed ? kMaxAttemptsIfUnprocessed : kMaxAttempts))
    return false;
  return head == Origin::Head::unprocessed || head == Origin::Head::wants_http1 ||
         (head == Origin::Head::stale && is_idempotent(request_.method));
}

Task<Origin::Head> Relay::await_final_head(Response& response) {
  for (int interim = 0; interim <= kMaxInterimReplies;) {
    const Origin::Head head = origin_->take_head(response);
    if (head == Origin::Head::later) {
      co_await origin_->readable().wait();
      origin_->receive();
      co_await OthersFirst();
      continue;
    }
    if (head != Origin::Head::ready) co_return head;
    idle_.set(context_.idle());
    drop_reserved_parts(response);
    filters_.on_head(response);
    if (response.status >= 200) co_return head;
    if (response.status == 101) {
      co_return request_.upgrade == kWebSocket&& response.upgrade == kWebSocket ? head
                                                                                : Origin::Head::malformed;
    }
    ++interim;
    response.framing = {};
    client_.put_head(response);
    co_await client_.flush();
  }
  co_return Origin::Head::malformed;
}

Task<> Relay::pass_reply(Origin& origin, Response& response) {
  FilterChain::BodyPlan plan = filters_.start_body(response);
  MemoryCharge codecs(context_.session);
  if (plan.memory > 0) plan.refusal = codecs.add(plan.memory);
  if (plan.refusal) {
    stop(Result::refused, std::move(plan.refusal));
    co_return;
  }
  FilteredPeer body(origin, plan.use == ResponseFilter::BodyUse::none ? nullptr : &filters_);
  if (plan.memory_to_hold > 0 && !codecs.add(plan.memory_to_hold)) {
    filters_.hold_up_to(plan.memory_to_hold);
    while (body.peek().is_nothing_yet()) {
      co_await body.readable().wait();
      idle_.set(context_.idle());
    }
  }
  // If its length may change, that is known only of a body that has all come.
  if (plan.use == ResponseFilter::BodyUse::changes_length && response.framing.length) {
    const Chunk& first = body.peek();
    response.framing.length =
        first.state == Chunk::State::last ? std::optional<uint64_t>(first.bytes.size()) : std::nullopt;
  }
  Task<> rest = response.status == 101 ? switch_protocols(body, response) : download(origin, body, response);
  co_await rest;
}

Task<> Relay::download(Origin& origin, Peer& body, const Response& response) {
  replying_ = true;
  reply_length_ = response.framing.length;
  client_.put_head(response);
  const auto count = [this](std::string_view bytes) {
    permit_.outcome().received += bytes.size();
    idle_.set(context_.idle());
    return true;
  };
  const auto trailers = [&] {
    Fields fields = origin.trailers();
    filters_.on_trailers(fields);
    return fields;
  };
  Chunk rest;
  const PumpEnd end = co_await pump(body, client_, count, trailers, rest);
  if (end == PumpEnd::complete) {
    // An origin that accepts a request before it has read it all still wants the rest.
    replied_ = true;
    while (response.status < 300 && upload_ && !upload_->done() && !origin.has_stopped_reading())
      co_await origin.readable().wait();
    stop(Result::complete);
  } else if (end == PumpEnd::receiver_lost) {
    stop(Result::cancelled);
  } else {
    stop(Result::failed,
         {end == PumpEnd::sender_malformed ? Reason::upstream_malformed : Reason::upstream_reset,
          "the server's reply broke off part of the way through"});
  }
}

// Only now is anything that the client sent after its handshake let through.
Task<> Relay::switch_protocols(Peer& origin, const Response& response) {
  upload_.reset();
  idle_.cancel();
  replying_ = true;
  client_.put_head(response);
  Ending ending = co_await relay_duplex(permit_, client_, origin, context_.idle());
  stop(ending.result, std::move(ending.refusal));
}

// A request's trailers are dropped: they would come after the verdict. If the origin stops reading, its reply
// may still say why, so that alone ends nothing.
Task<> Relay::upload(Origin& origin) {
  const auto count = [this](std::string_view bytes) {
    if (Refusal refusal = permit_.count_body(bytes)) {
      stop(Result::refused, std::move(refusal));
      return false;
    }
    retry_.add(bytes);
    idle_.set(context_.idle());
    return true;
  };
  const PumpEnd end = co_await pump(body_.stream, origin, count, no_trailers, unsent_);
  if (end == PumpEnd::sender_lost) stop(Result::cancelled);
  if (body_.refusal != nullptr && *body_.refusal) stop(Result::refused, *body_.refusal);
  if (end == PumpEnd::sender_malformed)
    stop(Result::refused, {Reason::malformed_request, "the framing of its body is broken"});
}

}  // namespace

Task<Refusal> relay_request(Context& context, Permit& permit, Client& client, const Request& request,
                            RequestBody& body, FilterChain& filters) {
  Relay work(context, permit, client, request, body, filters);
  Refusal refusal = co_await work.run();
  co_return refusal;
}

}  // namespace outgate
