#include "proxy/upstream/http2_pool.hpp"

#include <sys/socket.h>
#include "proxy/upstream/http2_origin.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostLingering = 256;
constexpr Duration kLongestIdle = 30s;
constexpr Duration kTimeToConfirm = 10s;

}  // namespace

std::unique_ptr<Origin> Http2Pool::open(const std::string& key,
                                        const std::function<bool(const Link&)>& acceptable) {
  const auto [first, last] = links_.equal_range(key);
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second->has_room() && acceptable(entry->second->link()))
      return open_http2_origin(entry->second);
  }
  return nullptr;
}

Task<Http2Pool::Adopted> Http2Pool::adopt(LinkPtr link, Duration stall) {
  const auto connection = std::make_shared<Http2Link>(std::move(link));
  serving_.spawn(serve(connection, stall));
  const Deadline deadline(connection->settled(), kTimeToConfirm);
  while (connection->is_open() && !connection->has_heard_peer() && !deadline.expired())
    co_await connection->settled().wait();

  Adopted adopted;
  if (connection->has_heard_peer()) adopted.origin = open_http2_origin(connection);
  adopted.speaks_otherwise = connection->has_read_anything();
  co_return std::move(adopted);
}

Task<> Http2Pool::serve(std::shared_ptr<Http2Link> link, Duration stall) {
  links_.emplace(link->link().key, link);
  co_await link->run(links_.size() > kMostLingering ? 1s : kLongestIdle, stall);
  auto entry = links_.equal_range(link->link().key).first;
  while (entry->second != link) ++entry;
  links_.erase(entry);
}

void Http2Pool::close_idle() {
  for (const auto& [key, link] : links_) {
    if (link->is_idle() && link->has_heard_peer()) ::shutdown(link->link().stream.socket().fd(), SHUT_RDWR);
  }
}

}  // namespace outgate
