#include "proxy/pipeline/held_body.hpp"

#include "base/text.hpp"
#include "policy/operations/git_push.hpp"

namespace outgate {
namespace {

constexpr uint64_t kMaxDiscarded = 4096 * kMiB;

// Waits for something to come. It is broken if nothing does.
Task<Chunk> next_chunk(Context& context, Client& client) {
  for (;;) {
    const Chunk chunk = client.take();
    if (!chunk.is_nothing_yet()) co_return chunk;
    const Deadline idle(client.readable(), context.idle());
    co_await client.readable().wait();
    if (idle.expired()) co_return Chunk{"", Chunk::State::broken};
  }
}

}  // namespace

Task<Refusal> HeldBody::read(Client& client, Request& request, Wants wants) {
  Refusal refusal = wants == Wants::body ? bytes_.expect(request.framing.length.value_or(0)) : Refusal();
  // The origin cannot be asked yet, so the go-ahead is Outgate's.
  if (!refusal && equals_ignoring_case(field_value(request.fields, "Expect"), "100-continue")) {
    remove_field(request.fields, "Expect");
    client.put_head({100, "Continue"});
    co_await with_timeout(context_.idle(), client.flush());
  }
  for (size_t scanned = 0;
       !whole_ && !refusal && !(wants == Wants::ref_updates && has_ref_updates(bytes(), scanned));) {
    const Chunk chunk = co_await next_chunk(context_, client);
    refusal = add(chunk);
  }
  co_return refusal;
}

Refusal HeldBody::add(const Chunk& chunk) {
  if (chunk.failed()) return {Reason::malformed_request, "its body is broken, or was never finished"};
  whole_ = chunk.state == Chunk::State::last;
  return bytes_.add(chunk.bytes);
}

Refusal HeldBody::read_at_hand(Client& client) { return whole_ ? Refusal() : add(client.take()); }

Task<Refusal> HeldBody::decode(Client& client, Request& request, Wants wants) {
  const std::string coding = all_values(request.fields, "Content-Encoding");
  const bool is_plain = is_identity_coding(coding);
  // Servers differ on what follows a first gzip member, and on a header that is spelt with `_`.
  if (!is_plain && coding != field_value(request.fields, "Content-Encoding"))
    co_return Refusal{Reason::encoding_not_supported, "its body has more than one encoding"};
  decoded_.clear();
  Refusal refusal = co_await read(client, request, is_plain ? wants : Wants::body);
  if (!refusal && !is_plain) refusal = co_await decoded_.add_decoded(coding, bytes());
  if (!refusal) body_.emplace(is_plain ? bytes() : decoded_.bytes());
  co_return refusal;
}

void HeldBody::forget_parse() {
  if (body_) body_.emplace(decoded_.bytes().empty() ? bytes() : decoded_.bytes());
}

Task<> discard_body(Context& context, Client& client) {
  for (uint64_t size = 0; size < kMaxDiscarded;) {
    const Chunk chunk = co_await next_chunk(context, client);
    if (chunk.state != Chunk::State::more) break;
    size += chunk.bytes.size();
  }
}

}  // namespace outgate
