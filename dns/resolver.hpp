#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/lru_cache.hpp"
#include "base/reason.hpp"
#include "dns/channel.hpp"
#include "dns/host_config.hpp"

namespace outgate {

struct ResolverSettings {
  std::optional<Endpoint> server;
  // For a process that cannot read the host's configuration: gives DnsChannel::host_servers().
  std::function<std::string()> ask_host_servers;
  std::vector<HostsEntry> hosts;             // Consulted before any server.
  std::vector<std::string> search_suffixes;  // Never used upstream. The stub knows them as routine.
};

struct Resolution {
  std::vector<Address> addresses;
  Refusal failure;  // Set if there are none.
};

// Finds the real addresses of a host that is about to be dialled. Each session has its own: what a shared
// cache holds would show in its timing.
class Resolver : NonMovable {
 public:
  explicit Resolver(const ResolverSettings& settings) : settings_(settings) {}

  // Callers that ask for one name at the same time share one lookup.
  Task<Resolution> resolve(const HostName& host);

 private:
  struct Lookup;
  static constexpr size_t kCachedNames = 1024;
  static constexpr size_t kMaxQuestions = 512;
  std::shared_ptr<Lookup> start(const HostName& host);

  const ResolverSettings& settings_;
  LruCache<std::shared_ptr<Lookup>> cache_{kCachedNames};
  size_t questions_ = 0;  // Asked and not yet answered. They outlive a caller that gives up.
  Event answered_;
  std::optional<DnsChannel> channel_;
};

}  // namespace outgate
