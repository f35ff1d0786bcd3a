#include "proxy/upstream/http2_pool.hpp"

#include <sys/socket.h>
#include "proxy/upstream/http2_origin.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxLingering = 256;
constexpr Duration kMaxIdleTime = 30s;
constexpr Duration kTimeToConfirm = 10s;

}  // namespace

std::unique_ptr<Origin> Http2Pool::open(const std::string& key,
                                        const std::function<bool(const UpstreamConnection&)>& acceptable) {
  const auto [first, last] = links_.equal_range(key);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->has_room() && acceptable(entry->second->connection()))
      return open_http2_origin(entry->second);
  }
  return nullptr;
}

Task<Http2Pool::Adopted> Http2Pool::adopt(ConnectionPtr connection, Duration stall) {
  const auto made = std::make_shared<Http2Upstream>(std::move(connection));
  serving_.spawn(serve(made, stall));
  const Deadline deadline(made->settled(), kTimeToConfirm);
  while (made->is_open() && !made->has_heard_peer() && !deadline.expired()) co_await made->settled().wait();

  Adopted adopted;
  if (made->has_heard_peer()) adopted.origin = open_http2_origin(made);
  adopted.speaks_otherwise = made->has_read_anything();
  co_return std::move(adopted);
}

Task<> Http2Pool::serve(std::shared_ptr<Http2Upstream> connection, Duration stall) {
  links_.emplace(connection->connection().key, connection);
  co_await connection->run(links_.size() > kMaxLingering ? 1s : kMaxIdleTime, stall);
  auto entry = links_.equal_range(connection->connection().key).first;
  while (entry->second != connection) ++entry;
  links_.erase(entry);
}

void Http2Pool::close_idle() {
  for (const auto& [key, connection] : links_) {
    if (connection->is_idle() && connection->has_heard_peer())
      ::shutdown(connection->connection().stream.socket().fd(), SHUT_RDWR);
  }
}

}  // namespace outgate
