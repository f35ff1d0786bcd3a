#include "service/clerk.hpp"

#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/channel.hpp"

namespace outgate {
namespace {

constexpr Duration kAnswerTime = std::chrono::minutes(1);
constexpr size_t kMaxIssueRequestSize = 1024;

// What was counted, its kind or result, its reason, and up to three amounts.
using Count = std::array<uint64_t, 6>;
enum Counted : uint64_t { kCrossing, kOutcome, kLost };

template <typename Enum>
uint64_t number_of(Enum value) {
  return static_cast<uint64_t>(value);
}

class RemoteLog final : public LogSink {
 public:
  RemoteLog(ClerkLine& line, std::string path) : line_(line), path_(std::move(path)) {}

  const std::string& path() const override { return path_; }
  int append(std::string_view batch, std::string* written, bool* is_late) override {
    Envelope answer = line_.ask({written != nullptr ? "append-and-show" : "append", std::string(batch)});
    if (written != nullptr) *written = std::move(answer.body);
    if (is_late != nullptr) *is_late = answer.verb == "late";
    return static_cast<int>(answer.id);
  }

 private:
  ClerkLine& line_;
  std::string path_;
};

}  // namespace

Task<bool> Clerk::serve() {
  for (;;) {
    const std::optional<Envelope> question = co_await channel_.next();
    if (!question || question->verb == "ended") co_return question.has_value();
    if (question->verb == "count") {
      if (!count(question->body)) co_return false;
      continue;
    }
    std::optional<Envelope> reply = answer(*question);
    if (!reply || !channel_.send(std::move(*reply))) co_return false;
  }
}

std::optional<Envelope> Clerk::answer(const Envelope& question) {
  if (log && (question.verb == "append" || question.verb == "append-and-show")) {
    Envelope reply;
    bool is_late = false;
    reply.id = static_cast<uint64_t>(
        log->append(question.body, question.verb == "append" ? nullptr : &reply.body, &is_late));
    reply.verb = is_late ? "late" : "done";
    return reply;
  }
  try {
    if (question.verb == "servers") return Envelope{"done", DnsChannel::host_servers()};
    if (question.verb != "issue" || !authority || question.body.size() > kMaxIssueRequestSize)
      return std::nullopt;
    const Halves halves = cut(question.body, " ");
    const std::optional<HostName> host = HostName::parse(halves.before);
    const Key key = parse_public_key(halves.after);
    if (!host || !key) return std::nullopt;
    return Envelope{"done", to_pem(*authority->issue(*host, *key, wall_now()))};
  } catch (const Error& error) {
    return Envelope{"failed", error.what()};
  }
}

bool Clerk::count(std::string_view bytes) {
  if (meter_ == nullptr) return false;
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

Envelope ClerkLine::ask(Envelope question) {
  send_counts();
  std::optional<Envelope> answer =
      channel_.send(std::move(question)) ? channel_.receive(kAnswerTime) : std::nullopt;
  if (!answer) _exit(1);
  if (answer->verb == "failed") fail("{}", answer->body);
  return std::move(*answer);
}

std::shared_ptr<LogSink> ClerkLine::log(std::string path) {
  return std::make_shared<RemoteLog>(*this, std::move(path));
}

Authority ClerkLine::authority(std::string_view pem) {
  return Authority::with_issuer(pem, [this](const HostName& host, EVP_PKEY& key) {
    Certificate leaf = parse_certificate(ask({"issue", host.text() + ' ' + public_key_bytes(key)}).body);
    if (!leaf) fail("the daemon made no certificate");
    return leaf;
  });
}

std::string ClerkLine::host_servers() { return ask({"servers"}).body; }

void ClerkLine::say_ended() {
  send_counts();
  channel_.send({"ended"});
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
  Count one{};
  std::ranges::copy(numbers, one.begin());
  counts_.append(reinterpret_cast<const char*>(one.data()), sizeof one);
  counted_.notify();
}

void ClerkLine::send_counts() {
  if (!counts_.empty()) channel_.send({"count", std::exchange(counts_, {})});
}

Task<> ClerkLine::send_counts_each_turn() {
  for (;;) {
    while (counts_.empty()) co_await counted_.wait();
    co_await Loop::current().end_of_turn().wait();
    send_counts();
  }
}

}  // namespace outgate
