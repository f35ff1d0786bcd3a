// A connection from the sandbox, up to the point where it is known to be a tunnel or to speak HTTP.
#pragma once

#include "proxy/pipeline/context.hpp"

namespace outgate {

// One that the fence captured on its way to `target`.
Task<> serve_captured(Context& context, Fd socket, Destination target);

// One to the explicit proxy's port, which names its targets itself.
Task<> serve_explicit(Context& context, Fd socket, Secret password);

}  // namespace outgate
