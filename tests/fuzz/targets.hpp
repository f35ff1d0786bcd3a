// A fuzz target for each parser that Outgate has of its own. `./dev fuzz` runs them under libFuzzer, and the
// unit tests run their seeds. An input that once showed a fault stays among the seeds.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace outgate {

struct FuzzTarget {
  std::string name;
  void (*run)(std::string_view input);
  std::vector<std::string> seeds;
};

std::vector<FuzzTarget> wire_targets();
std::vector<FuzzTarget> request_targets();
std::vector<FuzzTarget> file_targets();

inline std::vector<FuzzTarget> fuzz_targets() {
  std::vector<FuzzTarget> all;
  for (const auto more : {wire_targets, request_targets, file_targets}) {
    for (FuzzTarget& target : more()) all.push_back(std::move(target));
  }
  return all;
}

// What must be true of any input.
inline void insist(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + claim);
}

}  // namespace outgate
