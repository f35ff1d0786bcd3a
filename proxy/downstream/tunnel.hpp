#pragma once

#include "proxy/pipeline/context.hpp"

namespace outgate {

// Relays a connection without inspection. `verdict` allows it, by a rule with `tunnel`.
Task<> serve_tunnel(Context& context, Stream& stream, Destination target, Decision decision);

}  // namespace outgate
