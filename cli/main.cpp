#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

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

}  // namespace
}  // namespace outgate

int main(int count, char** arguments) {
  using namespace outgate;
  const bool is_run = count > 1 && is_word_of(arguments[1], "run container");
  try {
    reserve_standard_descriptors();
    const std::span<char*> given(arguments + std::min(count, 1), arguments + count);
    std::vector<std::string> words(given.begin(), given.end());
    hide_proxy_password(given);
    return dispatch(std::move(words));
  } catch (const std::exception& error) {
    for (const char* part : {"outgate: ", error.what(), "\n"}) write_all(STDERR_FILENO, part);
    return is_run ? kRunFailed : kInvalid;
  }
}
