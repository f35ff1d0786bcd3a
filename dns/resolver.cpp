#include "dns/resolver.hpp"

#include <algorithm>

#include "dns/message.hpp"

namespace outgate {
namespace {

using namespace std::chrono_literals;

// How long one family's addresses wait for the other's.
constexpr Duration kResolutionDelay = 300ms;
constexpr std::chrono::seconds kMaxLifetime = 300s;

}  // namespace

struct Resolver::Lookup {
  std::vector<DnsAnswer> answers;
  std::vector<Address> addresses;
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
    channel_->ask(host, type, [this, lookup](DnsAnswer answer) {
      lookup->add(std::move(answer));
      --questions_;
      answered_.notify();
    });
  }
  return cache_.put(host.text(), lookup);
}

Task<Resolution> Resolver::resolve(const HostName& host) {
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
  const Deadline delay(lookup->changed, kResolutionDelay);
  while (!lookup->is_complete() && !delay.expired()) co_await lookup->changed.wait();

  if (questions_ == 0) channel_.reset();  // It takes 70 KiB, and most sessions seldom need it.
  result.addresses = lookup->addresses;
  if (result.addresses.empty()) result.failure = lookup->failure();
  co_return result;
}

}  // namespace outgate
