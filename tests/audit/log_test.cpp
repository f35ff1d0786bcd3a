#include "audit/log.hpp"

#include <sys/mman.h>

#include "base/text.hpp"
#include "tests/support.hpp"

namespace outgate {
namespace {

class LogFile : public testing::Test {
 protected:
  Fd file{memfd_create("log", 0)};
  std::string path = fmt::format("/proc/self/fd/{}", file.get());
};

TEST_F(LogFile, NumbersAndChainsAcrossBatchesAndRuns) {
  ASSERT_EQ(Log(path).append("\"a\":1\n\"a\":2\n"), 0);
  Log log(path);
  ASSERT_EQ(log.append("\"a\":3\n"), 0);

  const std::string text = read_file(path, kMiB);
  std::string previous(64, '0');
  int seq = 0;
  for (const std::string_view line : split_words(text, "\n")) {
    EXPECT_EQ(line, fmt::format(R"({{"v":1,"seq":{0},"a":{0},"prev":"{1}"}})", ++seq, previous));
    previous = sha256_hex(line);
  }
  EXPECT_EQ(seq, 3);
  EXPECT_EQ(log.head(), previous);
}

TEST_F(LogFile, ATornLastLineIsKeptAndChainedTo) {
  const std::string before = "{\"v\":1,\"seq\":7,\"a\":1}\n{\"v\":1,\"se";
  write_all(file.get(), before);
  ASSERT_EQ(Log(path).append("\"a\":2\n"), 0);
  EXPECT_EQ(read_file(path, kMiB),
            before + "\n{\"v\":1,\"seq\":8,\"a\":2,\"prev\":\"" + sha256_hex("{\"v\":1,\"se") + "\"}\n");
}

}  // namespace
}  // namespace outgate
