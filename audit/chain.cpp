#include "audit/chain.hpp"

#include <fmt/format.h>

namespace outgate {

void ChainCheck::start_file() {
  if (!head_.empty()) ends_[std::exchange(head_, {})] = seq_;
}

ChainCheck::Link ChainCheck::check(uint64_t seq, std::string_view prev) {
  if (seq == 1 && prev.size() == 64 && prev.find_first_not_of('0') == std::string_view::npos) {
    ++starts_;
    return {};
  }
  if (head_.empty()) {
    const auto end = ends_.find(prev);
    if (end != ends_.end() && end->second + 1 == seq) {
      ends_.erase(end);  // Only one file can continue it.
      return {};
    }
    if (seq <= 1) return {"this record was edited: it is the first, but follows another"};
    ++starts_;
    return {.fault =
                fmt::format("it starts at record {}; the ones before are missing, or in a rotated file", seq),
            .lacks_start = true};
  }
  // A crash may have torn the line before, with or without its number.
  const bool is_next = seq == seq_ + 1 || (follows_damage_ && seq == seq_);
  if (prev == head_) return {is_next ? "" : "this record's number was edited"};
  if (is_next) return {"this record was edited, or else the hash in the next was", true};
  if (seq <= seq_)
    return {fmt::format("record {} is repeated or out of order: it follows record {}", seq, seq_)};
  return {seq == seq_ + 2 ? fmt::format("record {} was removed or moved", seq - 1)
                          : fmt::format("records {} to {} were removed or moved", seq_ + 1, seq - 1)};
}

ChainCheck::Link ChainCheck::add(std::string_view line, const Record& record) {
  const uint64_t seq = record.json["seq"].count();
  Link link = seq == 0 ? Link() : check(seq, record.json["prev"].view());
  follows_damage_ = seq == 0;
  seq_ = seq == 0 ? seq_ + 1 : seq;
  hash_.add(line);
  head_ = hash_.finish();
  return link;
}

}  // namespace outgate
