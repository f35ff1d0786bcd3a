#include "base/spares.hpp"

#include <gmock/gmock.h>

namespace outgate {
namespace {

using Store = Spares<8>;
constexpr size_t kSize = 40;

TEST(Spares, HoldsAFreedBlockUntilItIsTakenAgain) {
  Store spares;
  void* const first = spares.take(kSize);
  void* const second = spares.take(kSize);
  for (void* block : {first, second}) spares.keep(block, Store::shelf_for(kSize));
  EXPECT_TRUE(spares.holds(first) && spares.holds(second));
  void* const again = spares.take(kSize - 1);
  EXPECT_EQ(again, second);
  EXPECT_FALSE(spares.holds(again));
  spares.keep(again, Store::shelf_of(again));
  spares.free_all();
}

TEST(Spares, ABlockInUseThatLooksLikeAFreedOneIsNotHeld) {
  Store spares;
  void* const freed = spares.take(kSize);
  void* const used = spares.take(kSize);
  spares.keep(freed, Store::shelf_for(kSize));
  std::memcpy(used, freed, kSize);
  EXPECT_FALSE(spares.holds(used));
  spares.keep(used, Store::shelf_for(kSize));
  spares.free_all();
}

}  // namespace
}  // namespace outgate
