#include "session/journal.hpp"

namespace outgate {

Journal::Journal(std::shared_ptr<LogSink> log, std::string session, std::string labels)
    : log_(std::move(log)), session_(std::move(session)), labels_(std::move(labels)) {}

void Journal::open_batch() {
  state_ = std::make_shared<BatchState>(BatchState::open);
  if (lost_ > lost_and_logged_) {
    append_record(batch_, context(), SessionEvent{"records_lost", lost_ - lost_and_logged_});
  }
  if (on_batch) on_batch();
}

void Journal::add_when_possible(const Outcome& outcome) {
  owed_.push_back(outcome);
  if (!state_) open_batch();
}

bool Journal::commit(const Receipt& receipt) {
  if (!receipt) return false;
  if (*receipt == BatchState::open) flush();
  return *receipt == BatchState::written;
}

void Journal::flush() {
  if (!state_) return;
  std::string lines;
  for (const Outcome& outcome : owed_) append_record(batch_, context(), outcome);
  bool is_late = false;
  const int error = log_->append(batch_, on_written ? &lines : nullptr, &is_late);
  if (error != 0) error_ = error;
  if (error == 0 || is_late) {
    if (on_written) on_written(lines);
    *state_ = is_late ? BatchState::late : BatchState::written;
    late_ = is_late ? records_ + owed_.size() : 0;
    lost_and_logged_ = lost_;
    written_bytes_ += batch_bytes_;
    owed_.clear();
  } else {
    *state_ = BatchState::lost;
    lost_ += records_;
    if (meter != nullptr) meter->count_lost(records_);
  }
  state_.reset();
  batch_bytes_ = records_ = outcomes_ = 0;
  batch_.clear();
  if (batch_.capacity() > 256 * kKiB) batch_.shrink_to_fit();
}

}  // namespace outgate
