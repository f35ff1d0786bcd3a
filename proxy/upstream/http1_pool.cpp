#include "proxy/upstream/http1_pool.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostIdle = 256;
constexpr Duration kLongestIdle = 30s;
constexpr Duration kSweepInterval = 5s;

// Bytes that nobody asked for would be taken for the next reply.
bool is_quiet(Link& link) { return link.stream.input().empty() && link.stream.fill() == Io::later; }

}  // namespace

LinkPtr LinkPool::take(const std::string& key, const std::function<bool(const Link&)>& acceptable,
                       bool be_sure) {
  const auto found = idle_.find(key);
  while (found != idle_.end() && !found->second.empty()) {
    LinkPtr link = std::move(found->second.back());
    found->second.pop_back();
    --count_;
    link->stream.socket().on_hangup = nullptr;
    if (be_sure) link->stream.socket().assume_input();
    if (acceptable(*link) && is_quiet(*link)) return link;
  }
  return nullptr;
}

void LinkPool::give(LinkPtr link) {
  if (count_ == kMostIdle || link->stream.socket().hung_up() || !is_quiet(*link)) return;
  link->reused = true;
  link->idle_since = Loop::current().now();
  link->stream.socket().on_hangup = [this] { sweep_.notify(); };
  std::vector<LinkPtr>& links = idle_[link->key];
  links.push_back(std::move(link));
  ++count_;
  if (!std::exchange(sweep_is_due_, true)) next_sweep_.set(kSweepInterval);
}

Task<> LinkPool::close_unusable() {
  for (;;) {
    co_await sweep_.wait();
    for (auto& [key, links] : idle_) {
      count_ -= std::erase_if(links, [](const LinkPtr& link) {
        return link->stream.socket().hung_up() || Loop::current().now() - link->idle_since > kLongestIdle;
      });
    }
    std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
    sweep_is_due_ = count_ > 0;
    if (sweep_is_due_) next_sweep_.set(kSweepInterval);
  }
}

}  // namespace outgate
