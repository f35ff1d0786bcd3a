#include "proxy/pipeline/held_body.hpp"

#include "net/job.hpp"
#include "policy/rule.hpp"

namespace outgate {
namespace {

constexpr uint64_t kMaxDiscarded = 4096 * kMiB;
constexpr size_t kMaxParsedInLoop = 512 * kKiB;

// Waits for something to come. It is broken if nothing does.
Task<Chunk> next_chunk(Client& client, Duration limit) {
  for (;;) {
    const Chunk chunk = client.take();
    if (!chunk.is_nothing_yet()) co_return chunk;
    const Deadline idle(client.readable(), limit);
    co_await client.readable().wait();
    if (idle.expired()) co_return Chunk{"", Chunk::State::broken};
  }
}

}  // namespace

Task<Refusal> HeldBody::read(const Condition* reader) {
  Refusal refusal = reader == nullptr ? bytes_.expect(request_.framing.length.value_or(0)) : Refusal();
  // The origin cannot be asked yet, so the go-ahead is Outgate's.
  if (!refusal && equals_ignoring_case(field_value(request_.fields, "Expect"), "100-continue")) {
    remove_field(request_.fields, "Expect");
    client_.put_head({100, "Continue"});
    co_await with_timeout(session_.idle(), client_.flush());
  }
  for (size_t scanned = 0;
       !whole_ && !refusal && !(reader != nullptr && reader->has_enough(bytes(), scanned));) {
    const Chunk chunk = co_await next_chunk(client_, session_.idle());
    refusal = add(chunk);
  }
  co_return refusal;
}

Refusal HeldBody::add(const Chunk& chunk) {
  if (chunk.failed()) return {Reason::malformed_request, "its body is broken, or was never finished"};
  whole_ = chunk.state == Chunk::State::last;
  return bytes_.add(chunk.bytes);
}

Task<Refusal> HeldBody::decode(const Condition* reader) {
  const std::string coding = all_values(request_.fields, "Content-Encoding");
  const bool is_plain = is_identity_coding(coding);
  // Servers differ on what follows a first gzip member, and on a header that is spelt with `_`.
  if (!is_plain && coding != field_value(request_.fields, "Content-Encoding"))
    co_return Refusal{Reason::encoding_not_supported, "its body has more than one encoding"};
  decoded_.clear();
  Refusal refusal = co_await read(is_plain ? reader : nullptr);
  if (!refusal && !is_plain) refusal = co_await decoded_.add_decoded(coding, bytes());
  if (!refusal) body_.emplace(is_plain ? bytes() : decoded_.bytes(), &facts_);
  co_return refusal;
}

Task<> HeldBody::parse_if_large() {
  if (plain().size() <= kMaxParsedInLoop) co_return;
  // The other thread owns the bytes meanwhile, since this request may be cancelled.
  struct Work {
    std::string bytes;
    Facts* facts;
    Body body{bytes, facts};
  };
  std::string& home = plain();
  const std::shared_ptr<Work> work(new Work{std::move(home), &facts_});
  std::function<void()> parse = [work] {
    try {
      Refusal kept_for_later;
      work->body.json(kept_for_later);
    } catch (const std::bad_alloc&) {  // Its judge tries again.
    }
  };
  co_await in_background_alone(std::move(parse));
  home = std::move(work->bytes);
  body_ = work->body;
}

void HeldBody::forget_parse() {
  if (body_ && !body_->is_released()) body_.emplace(plain(), &facts_);
}

bool HeldBody::note_verdict(const std::vector<const Rule*>& rules) {
  for (const Rule* rule : rules)
    satisfied_.insert(satisfied_.end(), rule->conditions.begin(), rule->conditions.end());
  return !satisfied_.empty() &&
         std::ranges::all_of(satisfied_, [](const auto& one) { return one->takes_bodies_of(*one); });
}

void HeldBody::release() {
  bytes_.clear();
  decoded_.clear();
  body_ = Body::released(satisfied_);
}

Task<> HeldBody::discard_rest() {
  for (uint64_t size = 0; size < kMaxDiscarded;) {
    const Chunk chunk = co_await next_chunk(client_, session_.idle());
    if (chunk.state != Chunk::State::more) break;
    size += chunk.bytes.size();
  }
}

}  // namespace outgate
