// Each script follows the words so far down the commands, and then offers that command's words. Where there
// are none, and for an option's value, the shell offers files.
#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/grammar.hpp"

namespace outgate {
namespace {

std::string in_quotes(std::string_view text) { return '\'' + replace_all(text, "'", R"('\'')") + '\''; }

std::vector<std::string> command_names(const Grammar& grammar) {
  std::vector<std::string> names;
  names.reserve(grammar.commands.size());
  for (const Grammar& command : grammar.commands) names.emplace_back(command.name());
  return names;
}

// For a `case`.
std::string any_path(const Grammar& root) {
  std::vector<std::string> paths;
  for (const Grammar* command : root.all()) paths.push_back(in_quotes(command->path));
  return join(paths, "|");
}

constexpr std::string_view kBash = R"sh(_outgate() {{
  local at=outgate word index commands flags current=${{COMP_WORDS[COMP_CWORD]}}
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${{COMP_WORDS[index]}}
    if [[ $word == -- ]]; then
      ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
      return
    fi
    case "$at $word" in {}) at="$at $word" ;; esac
  done
  case $at in
{}  esac
  [[ $current == -* ]] && commands=$flags
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$current")
}}
complete -o default -F _outgate outgate
)sh";

constexpr std::string_view kZsh = R"sh(#compdef outgate
local at=outgate index
local -a commands flags
for ((index = 2; index < CURRENT; index++)); do
  if [[ $words[index] == -- ]]; then
    shift index words
    ((CURRENT -= index))
    _normal
    return
  fi
  case "$at $words[index]" in {}) at="$at $words[index]" ;; esac
done
case $at in
{}esac
if [[ $PREFIX == -* ]]; then
  _describe -t options option flags
else
  _describe -t commands command commands || _files
fi
)sh";

}  // namespace

std::string bash_completion(const Grammar& root) {
  std::string cases;
  for (const Grammar* command : root.all()) {
    std::vector<std::string> flags;
    for (const Grammar::Option& option : command->options)
      flags.insert(flags.end(), option.flags.begin(), option.flags.end());
    cases += fmt::format("    {}) commands={} flags={} ;;\n", in_quotes(command->path),
                         in_quotes(join(command_names(*command), " ")), in_quotes(join(flags, " ")));
  }
  return fmt::format(kBash, any_path(root), cases);
}

std::string zsh_completion(const Grammar& root) {
  std::string cases;
  for (const Grammar* command : root.all()) {
    std::vector<std::string> commands, flags;
    for (const Grammar& one : command->commands)
      commands.push_back(in_quotes(fmt::format("{}:{}", one.name(), one.help)));
    for (const Grammar::Option& option : command->options) {
      for (const std::string& flag : option.flags)
        flags.push_back(in_quotes(fmt::format("{}:{}", flag, option.help)));
    }
    cases += fmt::format("  {})\n    commands=({})\n    flags=({}) ;;\n", in_quotes(command->path),
                         join(commands, " "), join(flags, " "));
  }
  return fmt::format(kZsh, any_path(root), cases);
}

std::string fish_completion(const Grammar& root) {
  std::string script;
  for (const Grammar* command : root.all()) {
    std::string when = "not contains -- -- (commandline -opc)";
    for (const std::string_view word : split_words(cut(command->path, " ").after, " "))
      when += fmt::format("; and __fish_seen_subcommand_from {}", word);
    if (!command->commands.empty())
      when += "; and not __fish_seen_subcommand_from " + join(command_names(*command), " ");
    const std::string start = "complete -c outgate -n " + in_quotes(when);
    for (const Grammar& one : command->commands)
      script += fmt::format("{} -f -a {} -d {}\n", start, one.name(), in_quotes(one.help));
    for (const Grammar::Option& option : command->options) {
      for (const std::string& flag : option.flags) {
        script += fmt::format("{} {} {}{} -d {}\n", start, flag.starts_with("--") ? "-l" : "-s",
                              trim(flag, "-"), option.value.empty() ? "" : " -r", in_quotes(option.help));
      }
    }
  }
  return script;
}

}  // namespace outgate
