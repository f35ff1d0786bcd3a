#include "proxy/upstream/http1_pool.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxIdle = 256;
constexpr Duration kMaxIdleTime = 30s;
constexpr Duration kSweepInterval = 5s;

// Bytes that nobody asked for would be taken for the next reply.
bool is_quiet(UpstreamConnection& connection) {
  return connection.stream.input().empty() && connection.stream.fill() == Io::later;
}

}  // namespace

ConnectionPtr Http1Pool::take(const std::string& key,
                              const std::function<bool(const UpstreamConnection&)>& acceptable,
                              bool be_sure) {
  const auto found = idle_.find(key);
  while (found != idle_.end() && !found->second.empty()) {
    ConnectionPtr connection = std::move(found->second.back());
    found->second.pop_back();
    --count_;
    connection->stream.socket().on_hangup = nullptr;
    if (be_sure) connection->stream.socket().assume_input();
    if (acceptable(*connection) && is_quiet(*connection)) return connection;
  }
  return nullptr;
}

void Http1Pool::give(ConnectionPtr connection) {
  if (count_ == kMaxIdle || connection->stream.socket().hung_up() || !is_quiet(*connection)) return;
  connection->reused = true;
  connection->idle_since = Loop::current().now();
  connection->stream.socket().on_hangup = [this] { sweep_.notify(); };
  std::vector<ConnectionPtr>& links = idle_[connection->key];
  links.push_back(std::move(connection));
  ++count_;
  if (!std::exchange(sweep_is_due_, true)) next_sweep_.set(kSweepInterval);
}

Task<> Http1Pool::close_unusable() {
  for (;;) {
    co_await sweep_.wait();
    for (auto& [key, links] : idle_) {
      count_ -= std::erase_if(links, [](const ConnectionPtr& connection) {
        return connection->stream.socket().hung_up() ||
               Loop::current().now() - connection->idle_since > kMaxIdleTime;
      });
    }
    std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
    sweep_is_due_ = count_ > 0;
    if (sweep_is_due_) next_sweep_.set(kSweepInterval);
  }
}

}  // namespace outgate
