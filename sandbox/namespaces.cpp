#include "sandbox/setup.hpp"

#include <sched.h>
#include <unistd.h>

#include <optional>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "sandbox/helper.hpp"

namespace outgate {
namespace {

bool setting_is(const std::string& name, std::string_view value) {
  return trim(read_file_if_present("/proc/sys/" + name, kKiB).value_or("")) == value;
}

// Maps each id that exists here to itself.
std::string identity_map(const std::string& name) {
  const std::string current = read_file("/proc/self/" + name, 64 * kKiB);
  std::string map;
  for (const std::string_view line : split_words(current, "\n")) {
    const std::vector<std::string_view> words = split_words(line, " ");
    map += fmt::format("{0} {0} {1}\n", words.at(0), words.at(2));
  }
  return map;
}

// Only a process that stays outside may map more ids than its own, so root leaves a helper behind.
void write_maps_when_asked(const MessagePipe& pipe, pid_t pid) {
  if (!pipe.receive()) return;
  for (const char* name : {"uid_map", "gid_map"})
    write_existing_file(fmt::format("/proc/{}/{}", pid, name), identity_map(name));
  pipe.send("done");
}

void map_own_id(const std::string& name, unsigned id) {
  const std::string path = "/proc/self/" + name;
  if (!read_file(path, 64 * kKiB).empty()) return;
  if (name == "gid_map") write_existing_file("/proc/self/setgroups", "deny");
  if (!write_existing_file(path, fmt::format("{0} {0} 1\n", id)))
    fail_errno("cannot map ids in a user namespace");
}

}  // namespace

void enter_user_namespace(int flags) {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  {
    std::optional<Helper> helper;
    if (user == 0)
      helper.emplace([pid = getpid()](const MessagePipe& pipe) { write_maps_when_asked(pipe, pid); });
    if (unshare(CLONE_NEWUSER | flags) != 0) {
      const std::string_view cause =
          errno == ENOSPC  ? " (a limit on namespaces is reached: see /proc/sys/user/)"
          : errno == EPERM ? " (a chroot or a container's seccomp profile forbids that)"
                           : "";
      fail_errno("cannot create a user namespace{}", cause);
    }
    if (helper) helper->ask("map", -1);
  }
  map_own_id("uid_map", user);
  map_own_id("gid_map", group);
}

std::string namespace_restriction() {
  if (setting_is("user/max_user_namespaces", "0")) {
    return "User namespaces are turned off. As root, run: sysctl user.max_user_namespaces=16384";
  }
  if (geteuid() == 0) return {};
  if (setting_is("kernel/unprivileged_userns_clone", "0")) {
    return "User namespaces are closed to ordinary users. As root, run: sysctl "
           "kernel.unprivileged_userns_clone=1";
  }
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor restricts user namespaces on this machine. Install Outgate's package, which brings a "
           "profile; or put "
           "this binary's path into deploy/apparmor-profile (installed under share/outgate), copy that to "
           "/etc/apparmor.d/outgate, and as "
           "root run: "
           "apparmor_parser -r /etc/apparmor.d/outgate";
  }
  return {};
}

}  // namespace outgate
