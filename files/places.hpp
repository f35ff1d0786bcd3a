// From a path as a policy writes it to the places that it stands for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace outgate {

struct Place {
  std::filesystem::path given;  // Absolute, with its links.
  std::filesystem::path real;
  bool is_folder;  // It was written with a final slash.
};

// Where a variable has moved its folder, the usual place counts too if `with_usual` is set.
std::vector<Place> places_of(const std::string& text, const std::filesystem::path& project, bool with_usual);

// With every link followed, also one that leads to nothing yet.
std::filesystem::path real_path(const std::filesystem::path& path);

// Zero if nothing is there. A link is not followed.
uint64_t inode_at(const std::filesystem::path& path);

}  // namespace outgate
