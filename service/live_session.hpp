#pragma once

#include <optional>

#include "dns/stub.hpp"
#include "proxy/pipeline/inbound.hpp"
#include "proxy/proxy.hpp"
#include "sandbox/fence.hpp"
#include "sandbox/packet_log.hpp"

namespace outgate {

// What a process gives each of its sessions.
struct RuntimeConfig {
  UpstreamSettings upstream;
  Cidr synthetic_range;
  Meter* meter = nullptr;
  std::function<void(int socket)> ask_for_last_packets = outgate::ask_for_last_packets;

  // Keeps the company proxy's password from the sandbox.
  void guard_passwords(Vault& vault) const;
};

// A session at work on the current loop: its stub, proxy and packet log. `run`, `attach` and `serve` all use
// it.
class LiveSession : NonMovable {
 public:
  // Writes the session's first record. Throws an Error.
  LiveSession(Session& session, Authority& authority, const RuntimeConfig& config);
  // Closes every connection, and writes the last record.
  ~LiveSession();

  // Serves a fence. A session has one at most.
  void attach(FenceSockets fence);
  // An explicit proxy outside any fence. `password` may be empty.
  void listen(Fd listening, const Secret& password);
  // Lets the host in. The last two must outlive this object.
  void publish(Fd listening, const Publication& publication, const OpenInside& open_inside) {
    servers_->spawn(proxy_->accept_inbound(std::move(listening), publication, open_inside));
  }

  Proxy& proxy() { return *proxy_; }
  // Gives what is under way, and what the sandbox sent just now, that long to get through.
  Task<> drain(Duration limit = std::chrono::seconds(2));

 private:
  void record_packets(const std::optional<RejectedPacket>& packet, uint64_t count);
  void serve(FenceSockets::Family family);

  Session& session_;
  const RuntimeConfig& config_;
  NameTable names_;
  Stub stub_;
  std::optional<Proxy> proxy_;
  std::optional<PacketLog> packets_;
  std::optional<JobSet> servers_;
};

}  // namespace outgate
