// libFuzzer's entry points. OUTGATE_FUZZ names the target; without it, the names are listed. The first
// argument is the folder of its corpus, which gets the seeds.
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "base/file.hpp"
#include "tests/fuzz/targets.hpp"

namespace {
void (*run)(std::string_view) = nullptr;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::string wanted = outgate::environment_value("OUTGATE_FUZZ");
  for (const outgate::FuzzTarget& target : outgate::fuzz_targets()) {
    if (wanted.empty()) outgate::print(target.name + '\n');
    if (target.name != wanted) continue;
    run = target.run;
    for (size_t i = 0; *count > 1 && i < target.seeds.size(); ++i)
      std::ofstream(fmt::format("{}/seed-{}", (*arguments)[1], i)) << target.seeds[i];
  }
  if (run == nullptr && !wanted.empty()) fmt::print(stderr, "there is no target `{}`\n", wanted);
  if (run == nullptr) std::exit(wanted.empty() ? 0 : 2);
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run({reinterpret_cast<const char*>(data), size});
  return 0;
}
