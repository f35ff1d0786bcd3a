#pragma once

#include "base/clock.hpp"
#include "files/file_plan.hpp"

namespace outgate {

// Gives a file or folder a name under which nothing runs it, and says so.
void set_aside(const std::filesystem::path& path, std::string_view why, std::vector<std::string>& notes);
// A name beside `path` that is free.
std::filesystem::path name_aside(const std::filesystem::path& path);

// Git uses any repository that it finds, also as a submodule or a bare one, and the sandbox can make new
// ones. In each, this sets aside the hooks and settings that have come since `start` and could run a program.
void sweep_repositories(const FilePlan& plan, WallTime start, std::vector<std::string>& notes);

}  // namespace outgate
