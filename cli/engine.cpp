#include "cli/engine.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "identity/command.hpp"

namespace outgate {

bool Engine::is_named_by(const Words& command) {
  return !command.empty() &&
         is_word_of(std::filesystem::path(command.front()).filename().string(), "podman docker");
}

Engine::Engine(const Words& command) {
  const auto run = std::ranges::find(command, "run");
  if (!is_named_by(command) || run == command.end() || run + 1 == command.end() ||
      is_one_of("compose", Words(command.begin(), run)))
    fail("write: outgate container [OPTIONS] -- podman|docker run [ITS OPTIONS] IMAGE [COMMAND...]");
  start_.assign(command.begin(), run - (*(run - 1) == "container" ? 1 : 0));
  after_run_.assign(run + 1, command.end());
  // Some systems have a `docker` that runs Podman.
  is_podman_ = contains(run_command({command.front(), "--version"}, Asking::unattended), "podman");
}

Words Engine::command(const Words& words) const {
  Words all = start_;
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

std::string Engine::call(const Words& words) const {
  constexpr std::chrono::seconds kTimeToPull = std::chrono::hours(1);
  const CommandRoom room{words.front() == "create" ? kTimeToPull : kCommandTime, kMiB, environment, on_call};
  return std::string(trim(run_command(command(words), Asking::unattended, room)));
}

Json Engine::inspect(const std::string& container) const {
  Json found = Json::parse(call({"container", "inspect", container})).at("/0");
  if (!found["HostConfig"].is_object() || !found["HostConfig"]["Privileged"].boolean())
    fail("`{} container inspect` does not describe the container in a form that Outgate knows",
         start_.front());
  return found;
}

}  // namespace outgate
