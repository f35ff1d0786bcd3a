#pragma once

#include <map>
#include <set>
#include <string>

#include "policy/packages/ecosystem.hpp"

namespace outgate {

// The versions that a lockfile lists.
class Pins {
 public:
  static bool can_read(const Ecosystem& ecosystem);
  // The format is known by the content. Throws an Error with the file and line.
  static Pins parse(const Ecosystem& ecosystem, std::string_view text, const std::string& file_name);

  // An empty version asks about the name alone.
  bool has(const std::string& name, std::string_view version) const;

 private:
  Pins(const Ecosystem& ecosystem, std::string file_name)
      : ecosystem_(&ecosystem), file_name_(std::move(file_name)) {}

  void add(std::string_view name, std::string_view version);
  void require_version(std::string_view format, std::string_view given, uint64_t lowest,
                       uint64_t highest) const;

  // lockfile.cpp
  void read_python(std::string_view text);
  void read_requirements(std::string_view text);
  void read_go(std::string_view text);
  void read_bundler(std::string_view text);
  // lockfile_npm.cpp
  void read_javascript(std::string_view text);
  void read_npm(std::string_view text);
  void read_classic_yarn(std::string_view text);
  void read_yaml(std::string_view text);
  // lockfile_toml.cpp
  void read_toml(std::string_view text);

  const Ecosystem* ecosystem_;
  std::string file_name_;
  std::map<std::string, std::set<std::string>> versions_;
};

}  // namespace outgate
