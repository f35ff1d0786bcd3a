#include "session/journal.hpp"

namespace outgate {

Journal::Journal(std::shared_ptr<Log> log, std::string session, std::string policy_sha256, std::string labels)
    : log_(std::move(log)),
      session_(std::move(session)),
      policy_sha256_(std::move(policy_sha256)),
      labels_(std::move(labels)) {}

void Journal::open_batch() {
  state_ = std::make_shared<BatchState>(BatchState::open);
  if (lost_ > lost_and_logged_) {
    append_record(batch_, context(), SessionEvent{"records_lost", lost_ - lost_and_logged_});
  }
  if (on_batch) on_batch();
}

bool Journal::commit(const Receipt& receipt) {
  if (!receipt) return false;
  if (*receipt == BatchState::open) flush();
  return *receipt == BatchState::written;
}

void Journal::flush() {
  if (!state_) return;
  std::string lines;
  if (const int error = log_->append(batch_, on_written ? &lines : nullptr); error == 0) {
    if (on_written) on_written(lines);
    *state_ = BatchState::written;
    lost_and_logged_ = lost_;
    written_bytes_ += batch_bytes_;
  } else {
    *state_ = BatchState::lost;
    lost_ += records_;
    if (meter != nullptr) meter->count_lost(records_);
    error_ = error;
  }
  state_.reset();
  batch_bytes_ = records_ = outcomes_ = 0;
  batch_.clear();
  if (batch_.capacity() > 256 * kKiB) batch_.shrink_to_fit();
}

}  // namespace outgate
