#include "proxy/held_body.hpp"

#include "base/text.hpp"

namespace outgate {

Task<Refusal> HeldBody::read(Client& client, Request& request) {
  if (Refusal refusal = bytes_.check_size(request.framing.length.value_or(0))) co_return refusal;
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
    refusal = ok ? bytes_.add(piece.bytes)
                 : Refusal{Reason::malformed_request, "its body is broken, or was never finished"};
    held_ = piece.state == Piece::State::last;
  }
  co_return refusal;
}

}  // namespace outgate
