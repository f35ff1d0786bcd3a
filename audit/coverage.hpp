#pragma once

#include <map>

#include "audit/key.hpp"
#include "audit/reader.hpp"

namespace outgate {

// Checks that a key's checkpoints cover every line of one or more logs, whose chains are checked apart.
class Coverage {
 public:
  struct Place {
    std::string file;
    uint64_t line = 0;
  };
  struct Fault {
    Place place;
    std::string text;
  };

  explicit Coverage(AuditKey key) : key_(std::move(key)) {}

  void add(const std::string& file, uint64_t number, std::string_view line, const Record& record);
  // The first fault, if there is one.
  std::optional<Fault> finish();

 private:
  // The lines since a chain's last checkpoint.
  struct Unsigned {
    Place place;
    uint64_t first = 0;
  };

  void end_file();
  void note(Place place, std::string text);
  void check(const Place& here, std::string_view line, const Record& record);

  AuditKey key_;
  std::string file_;
  std::string last_line_;
  std::optional<Unsigned> open_;
  std::map<std::string, Unsigned>
      waiting_;  // Of earlier files, by their last hash: rotation may continue them.
  std::optional<Fault> fault_;
};

}  // namespace outgate
