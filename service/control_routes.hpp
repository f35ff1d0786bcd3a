// The part of API v1 that a daemon and a single `run` or `attach` serve alike.
#pragma once

#include "net/tls.hpp"
#include "service/channel.hpp"
#include "service/local_http.hpp"

namespace outgate {

inline constexpr size_t kMaxControlBodySize = 96 * kMiB;  // A policy and its lockfiles.
inline constexpr Duration kTimeToList = std::chrono::seconds(2);

// Gives a command to one session's worker, and waits that long for its answer.
using AskWorker = std::function<Task<LocalReply>(Envelope, Duration)>;

// `call` is the method and what follows the session's name, as in `PUT /policy`. `roots` must outlive the
// task.
Task<LocalReply> route_to_worker(const AskWorker& ask, const std::string& call, LocalRequest& request,
                                 const TrustStore& roots);

bool is_about_approvals(const Request& head);
Task<LocalReply> route_approvals(std::vector<AskWorker> workers, LocalRequest& request);

Task<LocalReply> unknown_route(const Request& head);
// What `route` throws becomes an error of the API.
Task<LocalReply> answer_by(std::function<Task<LocalReply>(LocalRequest&)> route, LocalRequest request);

}  // namespace outgate
