// Relaying bytes that Outgate does not read: tunnels, WebSockets and published ports.
#pragma once

#include "http/peer.hpp"
#include "net/stream.hpp"
#include "proxy/gate/gate.hpp"

namespace outgate {

// A whole connection as one body each way. Until its sending side has been ended, closing it resets it, so a
// cut-off never looks complete.
class RawPeer final : public Peer {
 public:
  explicit RawPeer(Stream& stream) : stream_(stream) { stream_.socket().reset_on_close(true); }

  Chunk take() override;
  Event& readable() override { return stream_.readable(); }
  void put(std::string_view bytes) override { stream_.put(bytes); }
  void put_end(const Fields& /*trailers*/) override { stream_.put_end(); }
  Task<bool> flush() override { return stream_.flush(); }
  void withdraw() override { stream_.withdraw(); }

  // From now on take() first sends what it can straight to `to`, and does not give those bytes. `count` is
  // told how many there were; and is asked before, with none, whether any may pass.
  void bypass_to(RawPeer& to, std::function<bool(size_t)> count) {
    bypass_ = &to.stream_;
    count_ = std::move(count);
  }

 private:
  Stream& stream_;
  Stream* bypass_ = nullptr;
  std::function<bool(size_t)> count_;
};

struct Ending {
  Result result = Result::complete;
  Refusal refusal;
};

// Relays until both sides have finished sending; one may go on after the other has. What `inside` sends is
// counted as having left.
Task<Ending> relay_duplex(Permit& permit, Peer& inside, Peer& outside, Duration idle);

Refusal idle_refusal();

}  // namespace outgate
