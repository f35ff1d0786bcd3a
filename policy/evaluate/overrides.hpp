#pragma once

#include "base/http.hpp"
#include "base/reason.hpp"

namespace outgate {

// Refuses a request that asks the server to treat it as another: a method or path override, a read that
// carries a body, or a DNS query. No rule can allow these, since rules would be judging the wrong request.
Refusal find_override(const Request& request);

}  // namespace outgate
