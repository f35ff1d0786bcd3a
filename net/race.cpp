#include "net/socket.hpp"

#include "net/job.hpp"

namespace outgate {
namespace {

constexpr Duration kHeadStart = std::chrono::milliseconds(250);

Task<> attempt(Endpoint endpoint, RaceResult& result) {
  Connected connected = co_await connect_socket(open_client_socket(endpoint.family()), endpoint);
  if (result.connected.fd) co_return;
  result.connected = std::move(connected);
  result.endpoint = endpoint;
}

}  // namespace

Task<RaceResult> race_connections(std::span<const Endpoint> endpoints) {
  RaceResult result;
  JobSet attempts;
  for (const Endpoint& endpoint : endpoints) {
    const size_t before = attempts.size();
    attempts.spawn(attempt(endpoint, result));
    const Deadline head_start(attempts.shrunk(), kHeadStart);
    if (attempts.size() > before) co_await attempts.shrunk().wait();
    if (result.connected.fd) break;
  }
  while (!result.connected.fd && attempts.size() > 0) co_await attempts.shrunk().wait();
  co_return std::move(result);
}

}  // namespace outgate
