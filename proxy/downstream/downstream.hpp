// Serving a sandbox's connections: finding out what each speaks and where it goes, and handing its requests
// to the pipeline. Each function here has a file of its own.
#pragma once

#include "http/peer.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// How long a client may take over a head or a handshake, if `limits.idle` is no shorter.
inline constexpr Duration kHeadTime = std::chrono::seconds(60);
inline constexpr Duration kHandshakeTime = std::chrono::seconds(30);

// What a client's connection says about where its requests go.
struct ConnectionInfo {
  std::optional<Destination> destination;  // None on the explicit proxy's port.
  std::optional<HostName> server_name;
  bool had_request = false;
  Secret password;  // That the explicit proxy demands, if any.
};

// A request as a codec read it.
struct ParsedRequest {
  Request request;
  std::optional<Destination> url;  // From an absolute target.
  std::string proxy_authorization;
  Refusal fault;  // Set if the codec could not accept it. The request is then incomplete.
};

struct RequestTarget {
  std::optional<Destination> destination;  // As far as it is known, even with a fault.
  Refusal fault;
};

// connection.cpp: one that the fence captured on its way to `target`; or one to the explicit proxy's port,
// which names its targets itself.
Task<> serve_captured(Context& context, Fd socket, Destination target);
Task<> serve_explicit(Context& context, Fd socket, Secret password);

// tunnel.cpp: a rule with `tunnel` allows the target.
Task<> serve_tunnel(Context& context, Stream& stream, Destination target, Tunnel kind);

// What an HTTP server needs of its session.
class RequestHandler {
 public:
  RequestHandler(Context& context, ConnectionInfo& info) : context_(context), info_(info) {}

  Duration idle() const { return context_.idle(); }
  // When it ends, the client has a whole reply, or has been aborted.
  Task<> handle(Client& client, ParsedRequest& parsed);
  // Gives the target of a CONNECT if anything could be allowed there, and otherwise refuses it. Nothing is
  // dialled.
  Task<std::optional<Destination>> handle_connect(Client& client, ParsedRequest& parsed);
  // Records a fault of the connection as a whole.
  void record_fault(Refusal fault);

 private:
  Context& context_;
  ConnectionInfo& info_;
};

// Each serves requests until the connection ends. The first also ends at a CONNECT that is accepted, with the
// answer queued and `target` set. That is null but on the explicit proxy's port.
Task<> serve_http1(Stream& stream, RequestHandler handler, std::optional<Destination>* target);
Task<> serve_http2(Stream& transport, RequestHandler handler);

// locate.cpp: finds a request's one destination. Every name that the client gave for it must agree: the name
// it looked up or gave in CONNECT, the TLS server name, the URL and the Host header. It also checks the
// request line.
RequestTarget locate(const ConnectionInfo& info, const ParsedRequest& parsed);
RequestTarget locate_connect(const ParsedRequest& parsed);

// exchange.cpp: evaluates a target that a client has named. A synthetic address becomes its name.
void evaluate_target(const Context& context, Destination& target, Crossing& crossing);
Refusal password_refusal();

}  // namespace outgate
