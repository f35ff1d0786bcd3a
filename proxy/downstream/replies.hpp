// The replies that Outgate writes itself: refusals, and the pages of outgate.internal.
#pragma once

#include <string>

#include "base/http.hpp"
#include "net/task.hpp"
#include "session/denials.hpp"

namespace outgate {

struct Context;
class HeldBody;

struct Reply {
  Response head;
  std::string body;
};

// Explains `crossing.refusal` in the form that this request's client will show. `contacted` says whether any
// of the request may have reached the origin. `reader` is the condition for which `start` was read, if any.
Reply refusal_reply(const Crossing& crossing, const Request& request, bool contacted,
                    const Condition* reader = nullptr, const Body* start = nullptr);

Reply make_reply(const Request& request, int status, std::string_view phrase, std::string_view type,
                 std::string body);
std::string sentence(const std::string& subject, const Refusal& refusal);
inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

// If the request asks to renew one of the session's logins, this does that, records it and gives the answer.
Task<std::optional<Reply>> login_reply(Context& context, const Destination& destination,
                                       const Request& request, HeldBody& held, Crossing& crossing);

Reply internal_reply(const Request& request, const Denials& denials, std::string_view ca_pem);

}  // namespace outgate
