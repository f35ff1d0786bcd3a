#include "sandbox/host_sockets.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// The socket that a variable names: as a path, `unix://PATH`, or D-Bus's `unix:path=PATH,…`.
void add_named_by(const std::string& variable, std::vector<fs::path>& paths) {
  const std::string value = environment_value(variable);
  std::string_view path = value;
  if (path.starts_with("unix://")) path = cut(path, "unix://").after;
  if (path.starts_with("unix:path=")) path = cut(cut(path, "=").after, ",").before;
  if (std::error_code error; fs::is_socket(path, error)) paths.emplace_back(path);
}

}  // namespace

std::vector<fs::path> terminal_socket_paths() {
  std::vector<fs::path> paths{"/run/screen", "/tmp/screens", "/tmp/uscreens", "/tmp/.X11-unix",
                              fmt::format("/tmp/zellij-{}", getuid())};
  for (const fs::path parent : {std::string("/tmp"), environment_value("TMUX_TMPDIR")}) {
    if (parent.is_absolute())
      mkdir(paths.emplace_back(parent / fmt::format("tmux-{}", getuid())).c_str(), 0700);
  }
  if (const fs::path home = environment_value("HOME"); home.is_absolute()) paths.push_back(home / ".screen");
  for (const fs::path run : {fmt::format("/run/user/{}", getuid()), environment_value("XDG_RUNTIME_DIR")}) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(run, error)) {
      const std::string name = entry.path().filename();
      if (is_word_of(name.substr(0, name.find_first_of("-.")),
                     "wayland sway hypr i3 niri zellij wezterm tmux"))
        paths.push_back(entry.path());
    }
  }
  for (const char* variable : {"TMUX", "SCREENDIR", "WAYLAND_DISPLAY", "SWAYSOCK", "I3SOCK",
                               "KITTY_LISTEN_ON", "ZELLIJ_SOCKET_DIR"}) {
    const std::string value = environment_value(variable);
    const std::string_view path = cut(value.starts_with("unix:") ? cut(value, ":").after : value, ",").before;
    if (path.starts_with('/')) paths.emplace_back(path);
  }
  return paths;
}

std::vector<fs::path> host_socket_paths() {
  std::vector<fs::path> paths;
  for (const fs::path run : {"/run", "/var/run"}) {
    for (const char* name : {"nscd", "systemd/resolve", "systemd/private", "avahi-daemon", "dbus", "docker",
                             "docker.sock", "podman", "containerd", "crio", "buildkit", "k3s/containerd",
                             "libvirt", "snapd.socket", "outgate"}) {
      paths.push_back(run / name);
    }
  }
  for (const fs::path run : {fmt::format("/run/user/{}", getuid()), environment_value("XDG_RUNTIME_DIR")}) {
    if (!run.is_absolute()) continue;
    for (const char* name :
         {"bus", "systemd", "docker", "docker.sock", "podman", "containerd", "containerd-rootless", "keyring",
          "gcr", "gnupg", "openssh_agent", "ssh-agent.socket"}) {
      paths.push_back(run / name);
    }
  }
  if (const fs::path home = environment_value("HOME"); home.is_absolute()) {
    paths.push_back(home / ".docker/run/docker.sock");
    paths.push_back(home / ".docker/desktop/docker.sock");
  }
  for (const char* variable : {"SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS",
                               "DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"}) {
    add_named_by(variable, paths);
  }
  return paths;
}

}  // namespace outgate
