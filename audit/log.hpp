#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/crypto.hpp"
#include "base/file.hpp"

namespace outgate {

// Where a session's records go.
class LogSink : NonMovable {
 public:
  virtual ~LogSink() = default;

  virtual const std::string& path() const = 0;
  // Numbers and chains lines from append_record(), and hands them to the kernel in one write. On failure
  // it returns errno, and none of them counts as written. `is_late` is set if they will still follow, when a
  // pipe has room.
  virtual int append(std::string_view batch, std::string* written, bool* is_late) = 0;

  // False if records would only wait in this process, and be lost with it.
  virtual bool has_writer() { return true; }
};

// Creates the file if need be. `-` is stdout. Throws an Error that names the cause.
Fd open_log_file(const std::string& path);
// Call it once a Log has accepted the file, so that no other kind of file is changed. Throws an Error.
void make_log_private(const Fd& file, const std::string& path);

// Makes the file's name outlast a crash of the machine. Throws an Error, also if it is no regular file.
void sync_log_name(const Fd& file, const std::string& path);

// What a log does besides, so that it can prove what happened.
struct LogProofs {
  std::string key_id;  // Empty if it has no checkpoints.
  // Gives a checkpoint's signature, or nothing if it cannot now.
  std::function<std::string(std::string_view line)> sign;
  bool syncs = false;
};

// An audit log open for appending. One process holds its lock.
class Log final : public LogSink {
 public:
  static constexpr Duration kTimeout = std::chrono::seconds(2);

  // Locks the file, and continues its chain. Throws an Error that names the cause.
  // If it is a pipe and full, a write holds its thread for `timeout` at most.
  Log(std::string path, Fd file, Duration timeout = kTimeout);
  // The same, and opens it too.
  explicit Log(const std::string& path);

  const std::string& path() const override { return path_; }
  int append(std::string_view batch, std::string* written, bool* is_late) override;
  int append(std::string_view batch) { return append(batch, nullptr, nullptr); }
  // The two halves of append(), so that several batches can share one wait for the disk.
  int write(std::string_view batch, std::string* written, bool* is_late);
  int sync();

  LogProofs proofs;
  static constexpr std::string_view kSignatureStart = R"(,"signature":")";
  // Signs what this object has written since it last did. The end of a session is signed at once.
  void add_checkpoint();
  // The hash of the last line.
  const std::string& head() const { return chain_.head; }

  const Fd& file() const { return file_; }
  bool is_stream() const { return is_stream_; }
  // Reads the end of the chain again, after another process has written to file(). Throws an Error.
  void catch_up();
  // Whether that batch was among the file's last when it was opened.
  bool began_after(std::string_view batch) const;

  // The most that it adds to each line, until a log has ten billion records.
  static constexpr size_t kAddedToLine = 100;
  // After rotation: goes on in the file that now has the path, with the same chain. Throws an Error.
  void continue_in(Fd file);

  // Told the errno when writes start to fail, and zero when one succeeds again. Set it before the log is
  // shared.
  std::function<void(int error)> on_fault;

 private:
  struct Chain {
    uint64_t seq = 0;
    std::string head = std::string(64, '0');
    uint64_t first_unsigned = 0;  // Zero if there is none. What others wrote is never signed here.
  };

  int write_batch(std::string_view batch, std::string* written, bool* is_late);
  void continue_chain();
  void lock(const Fd& file) const;
  int write_unsent(Duration timeout);
  void add_line(std::string_view members, Chain& chain, bool is_checkpoint = false);
  void sign(Chain& chain);
  int note_result(int error);

  std::string path_;
  Duration timeout_;
  Fd file_;
  Chain chain_;
  off_t size_ = 0;
  bool is_failing_ = false;
  bool torn_ = false;       // The file ends in part of a line.
  bool is_stream_ = false;  // A pipe or a device.
  bool is_unsynced_ = false;
  int sync_error_ = 0;
  std::string last_session_;
  std::string inherited_lines_;
  std::string lines_;
  std::string unsent_;
  Sha256 hash_;
};

}  // namespace outgate
