#include "service/clerk.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/channel.hpp"
#include "sandbox/packet_log.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxIssueRequestSize = 1024;

}  // namespace

Task<bool> Clerk::serve() {
  for (;;) {
    std::optional<Envelope> message = co_await channel_.next();
    if (!message) co_return false;
    if (message->id == kAwaitsAnswer) {
      Envelope reply = co_await answer(std::move(*message));
      if (!channel_.send(std::move(reply))) co_return false;
      continue;
    }
    if (const auto found = listeners.find(message->verb); found != listeners.end()) found->second(*message);
    if (message->verb == "ended") co_return true;
    if (message->verb == "count" && !count(message->body)) co_return false;
  }
}

Task<Envelope> Clerk::answer(Envelope question) {
  Envelope reply{"done"};
  try {
    if (question.verb == "servers") {
      reply.body = DnsChannel::host_servers();
    } else if (question.verb == "packets" && question.fds.size() == 1) {
      ask_for_last_packets(question.fds.front().get());
    } else if (question.verb == "issue") {
      reply.body = issue(question.body);
    } else {
      const auto duty = duties.find(question.verb);
      if (duty == duties.end()) fail("the supervisor cannot `{}`", question.verb);
      Task<Envelope> doing = duty->second(std::move(question));
      reply = co_await doing;
    }
  } catch (const Error& error) {
    reply = {"failed", error.what()};
  }
  co_return std::move(reply);
}

// `HOST PUBLIC_KEY`
std::string Clerk::issue(std::string_view request) {
  if (!authority) fail("the supervisor does not have this session's CA");
  const Halves halves = cut(request.substr(0, kMaxIssueRequestSize), " ");
  const std::optional<HostName> host = HostName::parse(halves.before);
  const Key key = parse_public_key(halves.after);
  if (!host || !key) fail("that is no request for a certificate");
  return to_pem(*authority->issue(*host, *key, wall_now()));
}

bool Clerk::count(std::string_view bytes) {
  if (meter_ == nullptr) return true;  // The daemon that started the worker had one.
  for (Count one{}; bytes.size() >= sizeof one; bytes.remove_prefix(sizeof one)) {
    std::memcpy(one.data(), bytes.data(), sizeof one);
    const auto [what, variety, reason, first, second, nanoseconds] = one;
    if (reason > number_of(kLastReason)) return false;
    if (what == kCrossing && variety <= number_of(CrossingKind::lookup)) {
      meter_->count(Crossing{.kind = static_cast<CrossingKind>(variety),
                             .refusal = {static_cast<Reason>(reason)},
                             .count = first});
    } else if (what == kOutcome && variety <= number_of(Result::interrupted)) {
      meter_->count(Outcome{.result = static_cast<Result>(variety),
                            .reason = static_cast<Reason>(reason),
                            .sent = first,
                            .received = second,
                            .elapsed = std::chrono::nanoseconds(nanoseconds)});
    } else if (what == kLost) {
      meter_->count_lost(first);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace outgate
