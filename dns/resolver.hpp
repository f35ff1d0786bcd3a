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
  std::vector<std::string> search_suffixes;  // Only for a name that the policy gives in full.
};

struct Resolution {
  std::vector<Address> addresses;
  Refusal failure;                     // Set if there are none.
  bool is_unknown = false;             // The resolver has answered, and has none.
  std::optional<HostName> unfinished;  // The name that was found, if one family has yet to answer.
};

// Finds the real addresses of a host that is about to be dialled. Each session has its own: what a shared
// cache holds would show in its timing.
class Resolver : NonMovable {
 public:
  explicit Resolver(const ResolverSettings& settings) : settings_(settings) {}

  // Callers that ask for one name at the same time share one lookup.
  // With `may_search`, a name that is not known is tried with each of the host's search suffixes.
  Task<Resolution> resolve(const HostName& host, bool may_search);
  // The addresses that came after those.
  Task<Resolution> resolve_rest(const Resolution& first);

 private:
  struct Lookup;
  static constexpr size_t kCachedNames = 1024;
  static constexpr size_t kMaxQuestions = 512;
  Task<Resolution> look_up(const HostName& host, Duration patience);
  std::shared_ptr<Lookup> start(const HostName& host);
  void ask(const HostName& host, uint16_t type, const std::shared_ptr<Lookup>& lookup);

  const ResolverSettings& settings_;
  LruCache<std::shared_ptr<Lookup>> cache_{kCachedNames};
  size_t questions_ = 0;  // Asked and not yet answered. They outlive a caller that gives up.
  Event answered_;
  std::optional<DnsChannel> channel_;
};

}  // namespace outgate
