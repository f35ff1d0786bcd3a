#include "audit/coverage.hpp"

#include <fmt/format.h>

#include "audit/log.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {

void Coverage::note(Place place, std::string text) {
  if (!fault_) fault_ = {std::move(place), std::move(text)};
}

void Coverage::end_file() {
  if (open_) waiting_.emplace(sha256_hex(last_line_), *open_);
  open_.reset();
}

void Coverage::add(const std::string& file, uint64_t number, std::string_view line, const Record& record) {
  const uint64_t seq = record.json["seq"].count();
  if (file != file_) {
    end_file();
    file_ = file;
    if (auto continued = waiting_.extract(record.json["prev"].text())) open_ = std::move(continued.mapped());
  } else if (seq == 1) {
    note({file, number},
         "another log starts here: two were joined, and no signature says that they belong together");
  }
  last_line_ = line;
  if (record.type == Record::Type::checkpoint) {
    check({file, number}, line, record);
    open_.reset();
  } else if (!open_) {
    open_ = {{file, number}, seq};
  }
}

void Coverage::check(const Place& here, std::string_view line, const Record& record) {
  const Halves start = cut(line, Log::kSignatureStart), end = cut(start.after, "\"");
  const uint64_t first = record.json["first"].count();
  if (record.json["key"].view() != key_.id()) {
    note(here, fmt::format("this checkpoint is of the key {}, and the one given is {}",
                           printable(record.json["key"].view(), 16), key_.id()));
  } else if (!key_.has_signed(std::string(start.before).append(end.after), end.before)) {
    note(here,
         fmt::format("this checkpoint's signature is wrong: the log was rewritten, here or from record {} on",
                     open_ ? open_->first : first));
  } else if (open_ && open_->first < first) {
    note(open_->place,
         fmt::format("no signature covers records {} to {}: they were written without the key, or "
                     "their writer was killed",
                     open_->first, first - 1));
  }
}

std::optional<Coverage::Fault> Coverage::finish() {
  end_file();
  for (const auto& [hash, rest] : waiting_)
    note(rest.place,
         "no signature covers the records from here on: the log was cut short or rewritten, or has no key");
  return fault_;
}

}  // namespace outgate
