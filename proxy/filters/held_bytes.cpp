#include "proxy/filters/held_bytes.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "http/codings.hpp"
#include "net/loop.hpp"

namespace outgate {

Refusal HeldBytes::check_size(uint64_t size) const {
  if (size <= largest_) return {};
  return {Reason::limit_exceeded, fmt::format("{} must be read whole to be judged, and is larger than {} MiB",
                                              what_, largest_ / kMiB)};
}

Refusal HeldBytes::add(std::string_view more) {
  if (Refusal refusal = check_size(bytes_.size() + more.size())) return refusal;
  uint64_t& held = session_.budgets().held;
  if (const uint64_t most = session_.policy()->limits.memory / 2; held + more.size() > most) {
    return {Reason::limit_exceeded,
            fmt::format("the session has {} MiB waiting to be judged", most / kMiB),
            "raise `limits.memory` in the policy",
            false,
            false,
            true};
  }
  if (Refusal refusal = memory_.add(more.size())) return refusal;
  bytes_ += more;
  charged_ += more.size();
  held += more.size();
  return {};
}

Task<Refusal> HeldBytes::add_decoded(std::string coding, std::string_view encoded) {
  const std::unique_ptr<Decoder> decoder = make_decoder(coding);
  Refusal refusal;
  if (!decoder) {
    refusal = {
        Reason::encoding_not_supported,
        fmt::format("{} is encoded with `{}`, which Outgate cannot read", what_, printable(coding, 40))};
  }
  for (size_t steps = 1; !refusal && (!encoded.empty() || decoder->has_more()); ++steps) {
    const std::optional<std::string_view> chunk = decoder->step(encoded);
    if (!chunk || (encoded.empty() && !decoder->has_more() && !decoder->is_at_end())) {
      refusal = {Reason::encoding_not_supported, fmt::format("{} is not valid {}", what_, coding)};
    } else {
      refusal = add(*chunk);
    }
    if (steps % 16 == 0) co_await Loop::current().end_of_turn().wait();
  }
  co_return refusal;
}

// A length that is only declared gets little: the rest is found as the bytes come.
Refusal HeldBytes::expect(uint64_t size) {
  bytes_.reserve(std::min<uint64_t>(size, 2 * kMiB));
  return check_size(size);
}

void HeldBytes::clear() {
  session_.budgets().held -= std::exchange(charged_, 0);
  memory_.clear();
  std::string().swap(bytes_);
}

}  // namespace outgate
