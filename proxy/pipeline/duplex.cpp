#include "proxy/pipeline/duplex.hpp"

#include "proxy/pipeline/pump.hpp"

namespace outgate {

Chunk RawPeer::take() {
  if (bypass_ != nullptr && count_(0)) count_(stream_.splice_to(*bypass_));
  Buffer& input = stream_.input();
  const Io state = input.empty() ? stream_.fill() : Io::done;
  const Chunk chunk{input.view(), state == Io::ended    ? Chunk::State::last
                                  : state == Io::broken ? Chunk::State::broken
                                                        : Chunk::State::more};
  input.consume(input.size());
  return chunk;
}

Refusal idle_refusal() {
  return {Reason::idle_timeout, "nothing was sent or received for longer than `limits.idle`"};
}

Task<Ending> relay_duplex(Permit& permit, Peer& inside, Peer& outside, Duration idle) {
  Event wake;
  Deadline quiet(wake, idle);
  // A relay that has switched protocols watches for that itself.
  const bool watches = permit.on_revoked == nullptr;
  if (watches) permit.on_revoked = &wake;
  if (watches) permit.withdraw = [&outside] { outside.withdraw(); };
  Refusal over_limit;
  const auto count_sent = [&](std::string_view bytes) {
    over_limit = permit.count_body(bytes);
    quiet.set(idle);
    return !over_limit;
  };
  const auto add_received = [&](size_t size) {
    permit.outcome().received += size;
    if (size > 0) quiet.set(idle);
    return !permit.revocation();
  };
  const auto count_received = [&](std::string_view bytes) { return add_received(bytes.size()); };
  // What comes in is only counted, and so need not be copied. What leaves is hashed.
  auto *const from = dynamic_cast<RawPeer*>(&outside), *const to = dynamic_cast<RawPeer*>(&inside);
  if (from != nullptr && to != nullptr) from->bypass_to(*to, add_received);
  std::optional<PumpEnd> out;
  std::optional<PumpEnd> in;
  Chunk unsent, undelivered;
  const Job outward(store_result(pump(inside, outside, count_sent, no_trailers, unsent), out), &wake);
  const Job inward(store_result(pump(outside, inside, count_received, no_trailers, undelivered), in), &wake);

  // When a side can no longer be written to, what it sent before that is still delivered.
  Ending ending;
  for (;;) {
    if (over_limit || permit.revocation()) {
      ending = {Result::refused, over_limit ? over_limit : permit.revocation()};
    } else if (out == PumpEnd::sender_lost || (out && in == PumpEnd::receiver_lost)) {
      ending.result = Result::cancelled;
    } else if (in == PumpEnd::sender_lost || (in && out == PumpEnd::receiver_lost)) {
      ending = {Result::failed, {Reason::upstream_reset, "the server broke the connection off"}};
    } else if (quiet.expired()) {
      ending = {Result::failed, idle_refusal()};
    } else if (!outward.done() || !inward.done()) {
      co_await wake.wait();
      continue;
    } else if (!out || !in) {
      ending = {Result::failed, internal_error()};
    }
    if (watches) permit.on_revoked = nullptr;
    if (watches) permit.withdraw = nullptr;
    co_return ending;
  }
}

}  // namespace outgate
