#include "dns/resolver.hpp"

#include <algorithm>

#include "dns/message.hpp"

#include "base/text.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

// How long one family's addresses wait for the other's.
constexpr Duration kResolutionDelay = 300ms;
constexpr std::chrono::seconds kMaxLifetime = 300s;
// From 1.32, c-ares shortens its timeouts after quick answers, to as little as half a second for both tries.
constexpr Duration kLeastPatience = 4s;
constexpr size_t kMaxSearched = 6;

}  // namespace

struct Resolver::Lookup {
  std::vector<DnsAnswer> answers;
  std::vector<Address> addresses;
  Instant asked = Loop::current().now();
  Instant expires = Instant::max();
  Event changed;

  bool is_complete() const { return answers.size() == 2; }
  bool is_usable() const { return !is_complete() || (!addresses.empty() && Loop::current().now() < expires); }

  void add(DnsAnswer answer) {
    if (!answer.addresses.empty()) {
      addresses.insert(addresses.end(), answer.addresses.begin(), answer.addresses.end());
      expires = std::min(expires, Loop::current().now() + std::min(answer.lifetime, kMaxLifetime));
    }
    answers.push_back(std::move(answer));
    changed.notify();
  }

  Refusal failure() const {
    const auto any = [this](DnsAnswer::Status status) {
      return std::ranges::count(answers, status, &DnsAnswer::status) > 0;
    };
    if (any(DnsAnswer::Status::no_such_name)) return {Reason::dns_failed, "the name does not exist"};
    if (any(DnsAnswer::Status::timed_out))
      return {Reason::dns_timeout, "the upstream resolver did not answer"};
    if (any(DnsAnswer::Status::failed))
      return {Reason::dns_failed, "the upstream resolver failed or is not there"};
    return {Reason::dns_failed, "the name has no address"};
  }
};

std::shared_ptr<Resolver::Lookup> Resolver::start(const HostName& host) {
  if (!channel_) {
    channel_.emplace(settings_.server             ? settings_.server->text()
                     : settings_.ask_host_servers ? settings_.ask_host_servers()
                                                  : "");
  }
  auto lookup = std::make_shared<Lookup>();
  for (const uint16_t type : {kTypeA, kTypeAaaa}) {
    ++questions_;
    ask(host, type, lookup);
  }
  return cache_.put(host.text(), lookup);
}

void Resolver::ask(const HostName& host, uint16_t type, const std::shared_ptr<Lookup>& lookup) {
  channel_->ask(host, type, [this, host, type, lookup](DnsAnswer answer) {
    if (answer.status == DnsAnswer::Status::timed_out &&
        Loop::current().now() < lookup->asked + kLeastPatience)
      return ask(host, type, lookup);
    lookup->add(std::move(answer));
    --questions_;
    answered_.notify();
  });
}

Task<Resolution> Resolver::resolve(const HostName& host, bool may_search) {
  Resolution result = co_await look_up(host, kResolutionDelay);
  const size_t count = may_search ? std::min(settings_.search_suffixes.size(), kMaxSearched) : 0;
  for (size_t i = 0; i < count && result.is_unknown; ++i) {
    const std::optional<HostName> longer = HostName::parse(host.text() + '.' + settings_.search_suffixes[i]);
    if (longer) result = co_await look_up(*longer, kResolutionDelay);
  }
  co_return result;
}

Task<Resolution> Resolver::resolve_rest(const Resolution& first) {
  Resolution rest = co_await look_up(*first.unfinished, 1min);
  std::erase_if(rest.addresses, [&](const Address& address) { return is_one_of(address, first.addresses); });
  co_return rest;
}

// `patience` is how long the first addresses wait for the others.
Task<Resolution> Resolver::look_up(const HostName& host, Duration patience) {
  Resolution result;
  if (host.address()) result.addresses.push_back(*host.address());
  for (const HostsEntry& entry : settings_.hosts) {
    if (entry.name == host) result.addresses.push_back(entry.address);
  }
  if (!result.addresses.empty()) co_return result;

  std::shared_ptr<Lookup> lookup;
  while (!lookup) {
    const std::shared_ptr<Lookup>* cached = cache_.find(host.text());
    if (cached != nullptr && (*cached)->is_usable()) {
      lookup = *cached;
    } else if (questions_ < kMaxQuestions) {
      lookup = start(host);
    } else {
      co_await answered_.wait();
    }
  }
  while (!lookup->is_complete() && lookup->addresses.empty()) co_await lookup->changed.wait();
  const Deadline delay(lookup->changed, patience);
  while (!lookup->is_complete() && !delay.expired()) co_await lookup->changed.wait();

  if (questions_ == 0) channel_.reset();  // It takes 70 KiB, and most sessions seldom need it.
  result.addresses = lookup->addresses;
  if (!lookup->is_complete()) result.unfinished = host;
  if (!result.addresses.empty()) co_return result;
  result.failure = lookup->failure();
  result.is_unknown = std::ranges::all_of(lookup->answers, [](const DnsAnswer& answer) {
    return answer.status == DnsAnswer::Status::no_such_name || answer.status == DnsAnswer::Status::answered;
  });
  co_return result;
}

}  // namespace outgate
