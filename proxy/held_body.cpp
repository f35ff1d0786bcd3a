#include "proxy/held_body.hpp"

#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kLargest = 32 * kMiB;
constexpr size_t kMostInSession = 256 * kMiB;

Refusal too_large() {
  return {Reason::limit_exceeded, "its body must be read before it can leave, and is larger than 32 MiB"};
}

}  // namespace

Refusal HeldBody::add(std::string_view more) {
  if (bytes_.size() + more.size() > kLargest) return too_large();
  if (context_.held_bytes + more.size() > kMostInSession) {
    return {Reason::limit_exceeded, "the session has 256 MiB of bodies waiting to be judged"};
  }
  bytes_ += more;
  charged_ += more.size();
  context_.held_bytes += more.size();
  return {};
}

Task<Refusal> HeldBody::read(Client& client, Request& request) {
  if (request.framing.length.value_or(0) > kLargest) co_return too_large();
  // The origin cannot be asked yet, so the go-ahead is Outgate's.
  if (equals_ignoring_case(field_value(request.fields, "Expect"), "100-continue")) {
    remove_field(request.fields, "Expect");
    client.put_head({100, "Continue"});
    co_await within(context_.idle(), client.flush());
  }

  Refusal refusal;
  while (!held_ && !refusal) {
    const Piece piece = client.take();
    bool ok = !piece.failed();
    if (piece.is_nothing_yet()) {
      const Deadline idle(client.readable(), context_.idle());
      co_await client.readable().wait();
      ok = !idle.expired();
    }
    refusal = ok ? add(piece.bytes)
                 : Refusal{Reason::malformed_request, "its body is broken, or was never finished"};
    held_ = piece.state == Piece::State::last;
  }
  co_return refusal;
}

}  // namespace outgate
