// Start-up failures. Bad traffic is a value (see reason.hpp); a bad policy, flag or machine is an exception
// whose text is shown to the user as it stands.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace outgate {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline std::string describe_errno(int code) { return std::generic_category().message(code); }

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> text, Args&&... args) {
  throw Error(fmt::format(text, std::forward<Args>(args)...));
}

// Fails with the text of the current errno appended.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> text, Args&&... args) {
  const int code = errno;
  throw Error(fmt::format(text, std::forward<Args>(args)...) + ": " + describe_errno(code));
}

// Does `work`, and puts `what` before an Error that it throws.
template <typename Work>
auto about(std::string_view what, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", what, error.what());
  }
}

// Gathers the mistakes in a file, so that all can be mended in one go.
class Errors {
 public:
  template <typename Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Error& error) {
      add(error.what());
    }
  }
  // Throws an Error with one on each line, if there are any.
  void raise() const;

 private:
  void add(const std::string& message);

  std::vector<std::string> messages_;
};

}  // namespace outgate
