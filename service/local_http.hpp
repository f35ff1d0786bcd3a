// Plain HTTP/1 between Outgate and whoever runs it: the control API and metrics.
#pragma once

#include <functional>

#include "base/http.hpp"
#include "http/http1_wire.hpp"

namespace outgate {

struct LocalRequest {
  Request head;
  std::string body;
  int socket = -1;
};

struct LocalReply {
  int status = 200;
  std::string body;
  std::string_view type = "application/json";
  bool is_handed_over = false;  // Something else has a copy of the socket, and answers.

  static LocalReply error(int status, std::string_view reason, std::string_view message);
};

Task<LocalReply> at_once(LocalReply reply);
LocalReply no_such_session(std::string_view name);
LocalReply no_such_approval(std::string_view id);

struct LocalService {
  size_t largest_body;
  std::function<Task<LocalReply>(LocalRequest)> answer;
  // Why a peer may not use it. Empty if it may.
  std::function<std::string(int socket)> objection;
};

// For as long as the task runs.
Task<> serve_local(Fd listening, LocalService service);

// Each is false if the message is malformed or the stream ends first.
Task<bool> read_local_head(Stream& stream, Http1Wire& wire, Http1Parser::Expect expect);
// The same, or if `take` refuses a piece.
Task<bool> read_local_body(Stream& stream, Http1Wire& wire, std::function<bool(std::string_view)> take);

}  // namespace outgate
