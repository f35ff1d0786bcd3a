#pragma once

#include "proxy/pipeline/context.hpp"
#include "http/peer.hpp"

namespace outgate {

// Serves a request that `packages` rules allow, as far as the policy alone can tell. If the client has yet to
// be answered, the crossing holds the refusal. True if the registry may have been contacted for it.
Task<bool> serve_download(Context& context, const Policy& policy, Client& client,
                          const Destination& destination, const Request& asked,
                          std::vector<Download> downloads, Crossing& crossing);

}  // namespace outgate
