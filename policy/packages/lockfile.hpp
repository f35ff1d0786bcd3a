#pragma once

#include <map>
#include <set>
#include <string>

#include "policy/packages/ecosystem.hpp"

namespace outgate {

// The versions that a lockfile lists.
class Pins {
 public:
  // A package-lock.json for npm, a pinned requirements.txt for pypi. Throws an Error with the file and line.
  static Pins parse(const Ecosystem& ecosystem, std::string_view text, const std::string& file_name);

  // An empty version asks about the name alone.
  bool has(const std::string& name, std::string_view version) const;

 private:
  void read_npm(std::string_view text, const std::string& file_name);
  void read_requirements(std::string_view text, const std::string& file_name);

  bool is_python_ = false;
  std::map<std::string, std::set<std::string>> versions_;
};

}  // namespace outgate
