// The replies that Outgate writes itself: refusals, and the pages of outgate.internal.
#pragma once

#include <string>

#include "base/http.hpp"
#include "policy/operations/git_push.hpp"
#include "session/denials.hpp"

namespace outgate {

struct Reply {
  Response head;
  std::string body;
};

// Explains `crossing.refusal` in the form that this request's client will show. `contacted` says whether any
// of the request may have reached the origin.
Reply refusal_reply(const Crossing& crossing, const Request& request, bool contacted,
                    const Push* push = nullptr);

Reply internal_reply(const Request& request, const Denials& denials, std::string_view ca_pem);

}  // namespace outgate
