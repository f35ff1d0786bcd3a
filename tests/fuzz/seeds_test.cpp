#include <random>

#include "base/encoding.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

// A few seconds of what `./dev fuzz` does at length, and the same each time.
TEST(FuzzTargets, HoldForTheirSeedsAndSmallChangesToThem) {
  std::mt19937 random(1);
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const std::string& seed : target.seeds) {
      for (size_t round = 0; round < 20'000 / (100 + seed.size()); ++round) {
        std::string input = seed;
        for (size_t change = 0; change < round % 4; ++change)
          input.replace(random() % (input.size() + 1), random() % 3,
                        seed.substr(random() % seed.size(), random() % 6));
        ASSERT_NO_THROW(target.run(input)) << target.name << ": " << printable(input, 4000);
      }
    }
  }
}

}  // namespace

}  // namespace outgate
