#pragma once

#include "http/peer.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/pipeline/context.hpp"

namespace outgate {

// Carries a permitted request to its origin and the reply back, both as they come. If it fails while the
// client can still be told why, it gives the reason. Otherwise the client has its reply, or has been aborted.
// The request's body is read from `body`.
Task<Refusal> relay_request(Context& context, Permit& permit, Client& client, const Request& request,
                            Peer& body, FilterChain& filters);

}  // namespace outgate
