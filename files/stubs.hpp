#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <vector>

#include "base/file.hpp"

namespace outgate {

// A mount needs something to stand on, so what is missing is made on the host for as long as the session
// lasts. Each session locks those that it uses, since removing one would undo another session's mount.
class Stubs {
 public:
  // With the folders above it. False if it cannot be made.
  bool add_folder(const std::filesystem::path& path);
  // One that is there with this text is taken to be an earlier session's.
  bool add_file(const std::filesystem::path& path, std::string_view text);

  bool is_empty() const { return std::ranges::none_of(stubs_, &Stub::is_own); }
  std::vector<int> descriptors() const;
  // Those that are as they were made, and that no other session uses.
  void remove();

 private:
  struct Stub {
    std::filesystem::path path;
    Fd lock;
    bool is_own;
  };
  bool hold(const std::filesystem::path& path, bool is_own);

  std::vector<Stub> stubs_;
};

}  // namespace outgate
