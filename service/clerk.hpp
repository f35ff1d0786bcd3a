#pragma once

#include <array>
#include <map>

#include "certs/authority.hpp"
#include "service/channel.hpp"
#include "session/meter.hpp"

namespace outgate {

// Does the few things that a worker cannot do for itself: have a lasting CA sign, read the host's resolver
// settings, count, and whatever its supervisor adds. ClerkLine is the worker's side.
class Clerk : NonMovable {
 public:
  // `meter` may be null.
  Clerk(Fd end, Meter* meter) : channel_(std::move(end)), meter_(meter) {}

  // Until the worker has said that its session has ended, and then it is true; or has gone, or has sent
  // nonsense.
  Task<bool> serve();

  std::optional<Authority> authority;
  // Further questions, by their verb. The worker waits for the answer, or for the Error that is thrown.
  std::map<std::string, std::function<Task<Envelope>(Envelope)>> duties;
  // What a worker says without waiting, by its verb.
  std::map<std::string, std::function<void(const Envelope&)>> listeners;

 private:
  Task<Envelope> answer(Envelope question);
  std::string issue(std::string_view request);
  bool count(std::string_view bytes);

  Channel channel_;
  Meter* meter_;
};

// What was counted, its kind or result, its reason, and up to three amounts.
using Count = std::array<uint64_t, 6>;
enum Counted : uint64_t { kCrossing, kOutcome, kLost };

template <typename Enum>
uint64_t number_of(Enum value) {
  return static_cast<uint64_t>(value);
}

}  // namespace outgate
