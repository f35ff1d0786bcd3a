#pragma once

#include <optional>

#include "dns/stub.hpp"
#include "proxy/proxy.hpp"
#include "sandbox/fence.hpp"
#include "sandbox/packet_log.hpp"

namespace outgate {

// A session at work on the current loop: its stub, proxy and packet log, serving one fence.
class LiveSession : Pinned {
 public:
  // Writes the session's first record. Throws an Error.
  LiveSession(Session& session, Authority& authority, const UpstreamSettings& upstream,
              const Cidr& synthetic_range, FenceSockets fence);
  // Closes every connection, and writes the last record.
  ~LiveSession();

  // Lets the host in. The last two must outlive this object.
  void publish(Fd listening, const Publication& publication, const OpenInside& open_inside) {
    servers_->spawn(proxy_->accept_inbound(std::move(listening), publication, open_inside));
  }

  // Gives what the sandbox sent just before it ended a moment to get through.
  Task<> drain();

 private:
  void record_packets(const std::optional<RejectedPacket>& packet, uint64_t count);

  Session& session_;
  NameTable names_;
  Stub stub_;
  std::optional<Proxy> proxy_;
  PacketLog packets_;
  std::optional<JobSet> servers_;
};

}  // namespace outgate
