#pragma once

#include <map>
#include <string>

#include "audit/reader.hpp"
#include "base/crypto.hpp"

namespace outgate {

// Follows the hash chain through the lines of one or more logs.
class ChainCheck {
 public:
  struct Link {
    std::string fault;            // Empty if the line follows from the one before.
    bool is_line_before = false;  // That the fault is in.
    bool lacks_start = false;     // The fault is only that the file begins in the middle of a chain.
  };

  void start_file();
  Link add(std::string_view line, const Record& record);

  const std::string& head() const { return head_; }
  uint64_t starts() const { return starts_; }

 private:
  Link check(uint64_t seq, std::string_view prev);

  Sha256 hash_;
  std::string head_;  // Empty at the start of a file.
  uint64_t seq_ = 0;
  bool follows_damage_ = false;
  uint64_t starts_ = 0;
  std::map<std::string, uint64_t, std::less<>> ends_;  // Of earlier files, which rotation may continue.
};

}  // namespace outgate
