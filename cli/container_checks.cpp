#include "cli/container_checks.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

// Docker's defaults, and those that only debuggers and databases add.
constexpr std::string_view kHarmlessCapabilities =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP "
    "SETUID "
    "SYS_CHROOT SYS_PTRACE SYS_NICE SYS_RESOURCE IPC_LOCK";

void reject_if(bool is_given, std::string_view option, std::string_view why) {
  if (is_given) fail("{} {}; leave it out", printable(option, 200), why);
}

// With links resolved. Empty if it is not there.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

}  // namespace

void reject_ways_out(const Json& container, std::string_view network) {
  constexpr std::string_view kRoundTheFence = "would give the container a way round the fence";
  const Json host = container["HostConfig"];
  const auto is_another = [](const auto& member) { return member.first != "none"; };
  reject_if(!container["Pod"].view().empty(), "--pod", kRoundTheFence);
  reject_if(host["NetworkMode"].view() != network ||
                std::ranges::any_of(container["NetworkSettings"]["Networks"].members(), is_another),
            "--network", kRoundTheFence);
  reject_if(host["Privileged"].boolean().value_or(true), "--privileged", kRoundTheFence);
  reject_if(!host["PidMode"].view().empty() && host["PidMode"].view() != "private", "--pid", kRoundTheFence);
  for (const Json& added : host["CapAdd"].items()) {
    const std::string name = replace_all(upper(added.view()), "CAP_", "");
    reject_if(!name.empty() && !is_word_of(name, kHarmlessCapabilities), "--cap-add " + name, kRoundTheFence);
  }
  // The engine's own filter is what keeps AF_VSOCK from the container.
  for (const Json& option : host["SecurityOpt"].items()) {
    const std::string_view key = option.view().substr(0, option.view().find_first_of("=:"));
    reject_if(is_word_of(key, "seccomp unmask"), fmt::format("--security-opt {}", key), kRoundTheFence);
  }
  reject_if(host["MaskedPaths"].is_array() && host["MaskedPaths"].items().empty(),
            "--security-opt systempaths", kRoundTheFence);
  const std::string driver = host["LogConfig"]["Type"].text();
  reject_if(!driver.empty() && !is_word_of(driver, "json-file local journald k8s-file none passthrough"),
            "--log-driver " + driver, "would carry the container's output round the fence");
  for (const Json& device : host["Devices"].items())
    reject_if(fs::is_block_file(real_path(device["PathOnHost"].text())),
              "--device " + device["PathOnHost"].text(), kRoundTheFence);
  reject_if(!host["PortBindings"].members().empty(), "-p",
            "cannot work behind the fence, where Outgate's own --publish does");
  const std::string_view restart = host["RestartPolicy"]["Name"].view();
  reject_if(!restart.empty() && restart != "no", "--restart",
            "would start the container again with no session");
}

void reject_unseen_mounts(const Json& container, const Engine& engine) {
  constexpr std::string_view kUnseen = "could show the container what a sandbox must not reach";
  reject_if(!container["Rootfs"].view().empty(), "--rootfs", kUnseen);
  for (const std::string& word : engine.after_run()) {
    const std::string_view name = cut(word, "=").before;
    reject_if(is_word_of(name, "--volumes-from --device-cgroup-rule"), name, kUnseen);
    reject_if(contains(word, ":/") &&
                  is_one_of("O", split(std::string_view(word).substr(word.rfind(':') + 1), ",")),
              "an overlay mount", kUnseen);
  }
  for (const Json& mount : container["Mounts"].items()) {
    if (mount["Type"].view() != "volume") continue;
    const Json volume = Json::parse(engine.call({"volume", "inspect", mount["Name"].text()})).at("/0");
    reject_if(!volume || (volume["Options"]["device"] && volume["Options"]["type"].view() != "tmpfs"),
              "a volume with a `device`", kUnseen);
  }
}

void reject_secrets(const Json& container, const Vault& vault) {
  for (const Json& variable : container["Config"]["Env"].items()) {
    if (vault.is_revealed_by(variable.view()))
      fail("the container's variable {} has a real secret; leave it out, and Outgate gives a placeholder",
           printable(cut(variable.view(), "=").before, 100));
  }
}

Words check_mounts(const Json& container, const MountPlan& plan) {
  Words options;
  for (const Json& mount : container["Mounts"].items()) {
    const fs::path source = real_path(mount["Source"].text());
    if (mount["Type"].view() != "bind" || source.empty() || is_under(source, real_path(plan.folder)) ||
        std::ranges::count(plan.kept, source, real_path) > 0)
      continue;
    const std::string name = "the mount of " + source.string();
    reject_if(fs::is_socket(source), name,
              "is a socket, which leads round the fence unless --keep-socket names it");
    reject_if(is_under(source, "/proc"), name, "shows the host's processes");
    for (const fs::path& path : plan.hidden) {
      const fs::path hidden = real_path(path);
      reject_if(!hidden.empty() && (is_under(hidden, source) || is_under(source, hidden)), name,
                fmt::format("shows {}, which a sandbox must not reach", hidden.string()));
    }
    for (const fs::path& path :
         mount["RW"].boolean().value_or(true) ? plan.read_only : std::vector<fs::path>()) {
      const fs::path file = real_path(path);
      reject_if(file == source, name, "lets the container change its next launch, unless it is read-only");
      // A folder that is a mount point cannot be renamed.
      for (fs::path part = file; !file.empty() && is_under(file, source) && part != source;
           part = part.parent_path()) {
        const fs::path inside = mount["Destination"].text() / part.lexically_relative(source);
        add_once(options,
                 fmt::format("--volume={}:{}{}", part.string(), inside.string(), part == file ? ":ro" : ""));
      }
    }
  }
  return options;
}

}  // namespace outgate
