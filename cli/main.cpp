#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "service/trust_setup.hpp"

namespace outgate {
namespace {

constexpr int kRunFailed = 125;

// Any process can read another's command line, so a proxy's user and password are blanked there.
void hide_proxy_password(std::span<char*> arguments) {
  std::string_view previous;
  for (char* argument : arguments) {
    const std::string_view word = argument;
    if (word == "--") return;
    const size_t start = word.starts_with("--upstream-proxy=") ? word.find('=') + 1 : 0;
    const size_t at = word.rfind('@');
    if ((start != 0 || previous == "--upstream-proxy") && at != std::string_view::npos)
      std::fill(argument + start, argument + at, '*');
    previous = word;
  }
}

// If stdin, stdout or stderr is closed, a file of Outgate's would take its number, and be written to by
// mistake.
void reserve_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
      fail_errno("cannot open /dev/null");
  }
}

// OpenSSL frees and takes its buffers around every read, and bundles and held bodies come and go. Giving that
// memory back to the kernel each time is slow.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
}

}  // namespace
}  // namespace outgate

int main(int count, char** arguments) {
  using namespace outgate;
  keep_freed_memory();
  prepare_openssl();
  const bool is_run = count > 1 && is_word_of(arguments[1], "run container");
  try {
    reserve_standard_descriptors();
    const std::span<char*> given(arguments + std::min(count, 1), arguments + count);
    std::vector<std::string> words(given.begin(), given.end());
    if (words.size() == kNssFinisherWords && arguments[0] == kNssFinisher) {
      finish_nss_database(words);
      return 0;
    }
    hide_proxy_password(given);
    return dispatch(std::move(words));
  } catch (const std::exception& error) {
    for (const char* part : {"outgate: ", error.what(), "\n"}) write_all(STDERR_FILENO, part);
    return is_run ? kRunFailed : kInvalid;
  }
}
