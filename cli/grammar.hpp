// The command line as data, and what is written from it: the manual page and shell completions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace outgate {

struct Grammar {
  struct Option {
    std::vector<std::string> flags;  // With their dashes. None for an argument that goes by its place.
    std::string value;               // What it takes, such as FILE. Empty for a switch.
    std::string help;
  };

  std::string path;  // Such as `outgate audit report`.
  std::string help;
  std::string footer;
  std::vector<Option> options;
  std::vector<Grammar> commands;

  std::string_view name() const { return std::string_view(path).substr(path.rfind(' ') + 1); }
  // This command and all under it, each before its own.
  std::vector<const Grammar*> all() const {
    std::vector<const Grammar*> list{this};
    for (const Grammar& command : commands) {
      for (const Grammar* one : command.all()) list.push_back(one);
    }
    return list;
  }
};

std::string manual_page(const Grammar& root, std::string_view version);
std::string bash_completion(const Grammar& root);
std::string zsh_completion(const Grammar& root);
std::string fish_completion(const Grammar& root);

}  // namespace outgate
