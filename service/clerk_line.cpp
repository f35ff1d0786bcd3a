#include "service/clerk_line.hpp"

#include "base/error.hpp"
#include "service/clerk.hpp"

namespace outgate {

ClerkLine::ClerkLine(DaemonLink& link) : link_(link), sender_(send_counts_each_turn()) {}

Authority ClerkLine::authority(std::string_view pem) {
  return Authority::with_issuer(pem, [this](const HostName& host, EVP_PKEY& key) {
    Certificate leaf =
        parse_certificate(link_.demand({"issue", host.text() + ' ' + public_key_bytes(key)}).body);
    if (!leaf) fail("the supervisor made no certificate");
    return leaf;
  });
}

void ClerkLine::count(const Crossing& crossing) {
  add_count({kCrossing, number_of(crossing.kind), number_of(crossing.refusal.reason), crossing.count});
}

void ClerkLine::count(const Outcome& outcome) {
  add_count({kOutcome, number_of(outcome.result), number_of(outcome.reason), outcome.sent, outcome.received,
             number_of(outcome.elapsed / std::chrono::nanoseconds(1))});
}

void ClerkLine::count_lost(uint64_t records) { add_count({kLost, 0, 0, records}); }

void ClerkLine::add_count(std::initializer_list<uint64_t> numbers) {
  if (counts_.size() >= kMiB) return;  // The supervisor has stopped, and traffic must not wait for metrics.
  Count one{};
  std::ranges::copy(numbers, one.begin());
  counts_.append(reinterpret_cast<const char*>(one.data()), sizeof one);
  counted_.notify();
}

void ClerkLine::send_counts() {
  if (!counts_.empty()) link_.tell({"count", std::exchange(counts_, {})});
}

Task<> ClerkLine::send_counts_each_turn() {
  for (;;) {
    while (counts_.empty()) co_await counted_.wait();
    co_await Loop::current().end_of_turn().wait();
    while (!link_.can_tell_at_once()) co_await sleep_for(std::chrono::milliseconds(100));
    send_counts();
  }
}

}  // namespace outgate
