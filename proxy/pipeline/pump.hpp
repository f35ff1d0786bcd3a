#pragma once

#include "http/peer.hpp"
#include "net/buffer.hpp"

namespace outgate {

enum class PumpEnd { complete, sender_lost, sender_malformed, receiver_lost, refused };

inline Fields no_trailers() { return {}; }

// Moves one body, behind any head that `to` has queued. It takes more only after flushing, so a slow receiver
// slows the sender. `observe` sees each piece before it leaves, and can refuse it. The receiver gets an end
// only if the sender gave one. `rest` is what has been taken and not yet sent, for a second try to go on
// with.
template <typename Observe, typename Trailers>
Task<PumpEnd> pump(Peer& from, Peer& to, const Observe& observe, const Trailers& trailers, Chunk& rest) {
  for (bool flushed = false;;) {
    // A body that was held comes in one piece, and must not be queued in one.
    if (rest.bytes.empty()) rest = from.take();
    const bool is_cut = rest.bytes.size() > 2 * kReadSize;
    const Chunk chunk = is_cut ? Chunk{rest.bytes.substr(0, 2 * kReadSize)} : rest;
    rest.bytes.remove_prefix(chunk.bytes.size());
    if (chunk.failed())
      co_return chunk.state == Chunk::State::broken ? PumpEnd::sender_lost : PumpEnd::sender_malformed;
    if (chunk.is_nothing_yet() && flushed) {
      co_await from.readable().wait();
      continue;
    }
    if (!chunk.bytes.empty()) {
      if (!observe(chunk.bytes)) co_return PumpEnd::refused;
      to.put(chunk.bytes);
    }
    if (chunk.state == Chunk::State::last) to.put_end(trailers());
    flushed = co_await to.flush();
    if (!flushed) co_return PumpEnd::receiver_lost;
    if (chunk.state == Chunk::State::last) co_return PumpEnd::complete;
  }
}

}  // namespace outgate
