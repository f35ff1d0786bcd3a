#pragma once

#include "identity/lookups.hpp"
#include "net/task.hpp"

namespace outgate {

struct Context;

// Asks a verifier's question. It passes the gate, the address guard and the company proxy like any other
// crossing.
Task<LookupReply> fetch(Context& context, LookupRequest query);

}  // namespace outgate
