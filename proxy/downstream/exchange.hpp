// A request's life, whichever way it came in: identify, judge, record, dial, relay.
#pragma once

#include <optional>

#include "http/peer.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// When it ends, the client has a whole reply, or has been aborted.
Task<> exchange(Context& context, Client& client, ConnectionInfo& info, ParsedRequest& parsed);

// Judges a target that a client has named, and gives the crossing the verdict. A synthetic address becomes
// its name.
void evaluate_target(const Context& context, Destination& target, Crossing& crossing);

// Gives the target of a CONNECT if anything could be allowed there, and otherwise refuses it. Nothing is
// dialled.
Task<std::optional<Destination>> authorize_connect(Context& context, Client& client,
                                                   const ConnectionInfo& info, const ParsedRequest& parsed);

Refusal password_refusal();

}  // namespace outgate
