#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "audit/log.hpp"
#include "audit/record.hpp"
#include "session/meter.hpp"

namespace outgate {

// Gathers one session's records, so that all those of one turn of the loop cost one write.
class Journal : NonMovable {
  enum class BatchState { open, written, late, lost };

 public:
  // Stands for the batch that a record is in. Null for an attempt that has no record of its own.
  using Receipt = std::shared_ptr<const BatchState>;

  Journal(std::shared_ptr<LogSink> log, std::string session, std::string labels);

  // `scan` must last as long as the program.
  void set_policy(std::string sha256, std::string_view scan) {
    policy_sha256_ = std::move(sha256);
    scan_ = scan;
  }

  template <typename Record>
  Receipt add(const Record& record) {
    if (!state_) open_batch();
    const size_t before = batch_.size();
    append_record(batch_, context(), record);
    batch_bytes_ += batch_.size() - before + Log::kAddedToLine;
    ++records_;
    outcomes_ += std::is_same_v<Record, Outcome> ? 1 : 0;
    return state_;
  }

  // For the outcome of a crossing whose record is late. It is tried with every batch until the log takes it.
  void add_when_possible(const Outcome& outcome);
  // Whether the record missed its commit, but will still reach the log.
  static bool is_late(const Receipt& receipt) { return receipt && *receipt == BatchState::late; }

  // Whether the kernel has that record. Writes its batch if that has not been tried yet.
  bool commit(const Receipt& receipt);
  void flush();
  bool holds_only_outcomes() const { return records_ == outcomes_ && records_ > 0; }

  // Called when a batch opens. The owner sees to it that flush() follows soon.
  std::function<void()> on_batch;

  // Shown the lines of each batch as the log has them.
  std::function<void(std::string_view)> on_written;
  Meter* meter = nullptr;

  const std::string& labels() const { return labels_; }
  const LogSink& log() const { return *log_; }
  bool has_writer() { return log_->has_writer(); }
  // Of the records that have been written, or are about to be.
  uint64_t bytes() const { return written_bytes_ + batch_bytes_; }
  uint64_t lost() const { return lost_ + late_; }
  // The errno of the last write that failed.
  int error() const { return error_; }

 private:
  RecordContext context() const { return {wall_now(), session_, policy_sha256_, labels_, scan_}; }
  void open_batch();

  std::shared_ptr<LogSink> log_;
  std::string session_;
  std::string policy_sha256_;
  std::string_view scan_;
  std::string labels_;
  std::string batch_;
  std::shared_ptr<BatchState> state_;
  uint64_t batch_bytes_ = 0;
  uint64_t written_bytes_ = 0;
  uint64_t records_ = 0;
  uint64_t outcomes_ = 0;
  std::vector<Outcome> owed_;  // No more than one batch's crossings.
  uint64_t late_ = 0;
  uint64_t lost_ = 0;
  uint64_t lost_and_logged_ = 0;
  int error_ = 0;
};

}  // namespace outgate
