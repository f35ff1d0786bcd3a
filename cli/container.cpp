#include "cli/container.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/container_checks.hpp"
#include "sandbox/setup.hpp"
#include "service/environment.hpp"
#include "service/trust_setup.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKeep = "keep";
constexpr std::string_view kEnd = "end";
constexpr std::string_view kCall = "call";  // With a descriptor of the engine's process.
constexpr int kTidyMs = 60'000;

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// Any user of the container can read it.
void write_public(const fs::path& path, std::string_view content) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file || !write_all(file.get(), content) || fchmod(file.get(), 0644) != 0)
    fail_errno("cannot write {}", path.string());
}

// A call outlives Outgate if that is killed, and may yet make a container. A long one is pulling an image.
void finish_call(const Fd& process) {
  constexpr int kGraceMs = 5'000;
  pollfd end{.fd = process.get(), .events = POLLIN};
  if (process && poll(&end, 1, kGraceMs) == 0)
    syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
}

}  // namespace

Container::Container(const Words& command)
    : engine_(command), tidier_([this](const MessagePipe& pipe) { tidy_when_told(pipe); }) {
  engine_.on_call = [this](pid_t pid) {
    const std::array process = {Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))};
    if (process.front()) tidier_.pipe().send(kCall, process);
  };
}

Container::~Container() {
  tidier_.let_go();
  tidier_.ask(kEnd, kTidyMs);
}

// A container that was started stays, as it would with the engine alone, unless it has `--rm`. That is not
// left to the engine, which may have been killed before it noted the start.
void Container::tidy_when_told(const MessagePipe& pipe) const {
  setsid();
  signal(SIGTERM, SIG_IGN);
  Helper::close_other_descriptors(pipe);
  const std::array stdio = {Fd(open("/dev/null", O_RDWR)), Fd(dup(0)), Fd(dup(0))};
  bool is_kept = false;
  Fd last_call;
  for (auto message = pipe.receive(); message && message->text != kEnd; message = pipe.receive()) {
    is_kept = is_kept || message->text == kKeep;
    if (!message->fds.empty()) last_call = std::move(message->fds.front());
  }
  finish_call(last_call);
  const auto apply = [&](Words verb, std::string_view label) {
    try {
      const std::string ids =
          engine_.call({"ps", "-qa", "--filter", fmt::format("label={}={}", name(), label)});
      for (const std::string_view id : split_words(ids, "\n")) verb.emplace_back(id);
      if (!ids.empty()) engine_.call(verb);
    } catch (const Error&) {
      return;  // It has gone by itself meanwhile, or the engine has.
    }
  };
  apply({"stop", "-t", "0"}, "sandbox");
  if (!is_kept) apply({"rm", "--force", "--volumes"}, "sandbox");
  if (!engine_.is_podman()) apply({"rm", "--force", "--volumes"}, "network");
  std::error_code error;
  fs::remove_all(folder_.path(), error);
  pipe.send("done");
}

// The image's own trust stores are not covered, since installing `ca-certificates` would then fail.
Words Container::give_files_and_variables(MountPlan& plan, const Policy& policy, const OwnSession& session,
                                          const std::vector<HostsEntry>& hosts,
                                          const std::string& host_roots) {
  plan.folder = folder_.path();
  plan.covers_nothing = true;
  Words variables = session.variables();
  append(variables, TrustSetup(plan, host_roots, session.ca_pem(), session.vault()).variables());
  append(variables, add_registry_files(policy, plan));
  variables.push_back("OUTGATE_PROXY=" + attached_proxy_url());
  if (const std::string settings = git_remote_settings(policy); !settings.empty())
    variables.push_back(fmt::format("GIT_CONFIG_PARAMETERS={}", trim(settings)));
  const std::string folder = plan.folder;
  Words options = {fmt::format("--volume={0}:{0}:ro,z", folder)};
  for (const auto& [file, content] :
       {std::pair{"resolv.conf", sandbox_resolv_conf()}, {"hosts", sandbox_hosts_file(hosts, policy)}})
    options.push_back(fmt::format("--volume={}:/etc/{}:ro,z", plan.provide(file, content, {}), file));
  for (const MountPlan::File& file : plan.files) write_public(plan.folder / file.name, file.content);
  fs::permissions(plan.folder, fs::perms::others_exec | fs::perms::group_exec, fs::perm_options::add);

  // The engine gets placeholders too, so that `-e NAME` passes no secret on. It keeps the host's trust and
  // proxy.
  Words inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);
  const Words own = session.variables();
  engine_.environment = sandbox_environment(inherited, own, policy, session.vault());
  for (const std::string& one : inherited) {
    if (is_word_of(lower(cut(one, "=").before), "http_proxy https_proxy no_proxy"))
      add_once(engine_.environment, one);
  }
  if (engine_.is_podman()) options.emplace_back("--http-proxy=false");
  for (const std::string& one : variables)
    options.push_back(fmt::format("--env={}", is_one_of(one, own) ? cut(one, "=").before : one));
  return options;
}

Json Container::create(Words options, const MountPlan& plan, const Vault& vault) const {
  const std::string network = engine_.is_podman() ? "none" : "container:" + name();
  options.insert(options.begin(), {"create", "--label=" + name() + "=sandbox", "--network=" + network});
  const auto make = [&] {
    Words words = options;
    append(words, engine_.after_run());
    try {
      return engine_.inspect(engine_.call(words));
    } catch (const Error& error) {
      const auto taken = std::ranges::find_if(engine_.after_run(), [](const std::string& word) {
        return is_word_of(cut(word, "=").before,
                          "--network --net --pod -p --publish -d --detach --sig-proxy");
      });
      fail("no container was made, since {}{}", error.what(),
           taken == engine_.after_run().end()
               ? ""
               : fmt::format(". Outgate chooses its network and stays attached to it, so {} cannot be given",
                             cut(*taken, "=").before));
    }
  };
  Json container = make();
  if (const Words read_only = check_mounts(container, plan); !read_only.empty()) {
    engine_.call({"rm", "--volumes", container["Id"].text()});
    std::error_code error;
    fs::remove(container["HostConfig"]["ContainerIDFile"].text(), error);
    append(options, read_only);
    container = make();
    check_mounts(container, plan);
  }
  reject_ways_out(container, network);
  reject_unseen_mounts(container, engine_);
  reject_secrets(container, vault);
  return container;
}

// Podman can set a container up without running it. Docker cannot, so another container holds the network.
// That runs the host's own `sleep`, since the image may have no program for it.
Target Container::make_network(const Json& container) const {
  if (engine_.is_podman()) {
    engine_.call({"init", container["Id"].text()});
  } else {
    Words words = {"run",
                   "--detach",
                   "--name=" + name(),
                   "--label=" + name() + "=network",
                   "--network=none",
                   "--user=65534:65534",
                   "--cap-drop=ALL",
                   "--read-only",
                   "--no-healthcheck",
                   "--entrypoint=/usr/bin/sleep"};
    for (const fs::path& folder : {folder_.path(), {"/usr"}, {"/lib"}, {"/lib64"}}) {
      if (fs::is_directory(folder)) words.push_back(fmt::format("--volume={0}:{0}:ro", folder.string()));
    }
    append(words, {container["Image"].text(), "infinity"});
    engine_.call(words);
  }
  const uint64_t pid =
      engine_.inspect(engine_.is_podman() ? container["Id"].text() : name())["State"]["Pid"].count();
  if (!contains(read_file_if_present(fmt::format("/proc/{}/mountinfo", pid), 16 * kMiB).value_or(""), name()))
    fail(
        "the container is not among this machine's processes; an engine that is remote, or in a virtual "
        "machine as "
        "Docker Desktop's is, needs Outgate to run there");
  try {
    return Target::of_process(pid);
  } catch (const Error& error) {
    fail("{}; run Outgate as the user whom the engine runs as, which for Docker is usually root",
         error.what());
  }
}

FenceSockets Container::prepare(LaunchPlan& plan, const Policy& policy, const OwnSession& session,
                                const std::vector<HostsEntry>& hosts, const std::string& host_roots) {
  const Json container = create(give_files_and_variables(plan.mounts, policy, session, hosts, host_roots),
                                plan.mounts, session.vault());
  const Target target = make_network(container);
  std::optional<FenceSockets> sockets;
  Loop().run(store_result(fencer_.raise(target, "", policy.forwarded_ports()), sockets));
  if (!container["HostConfig"]["AutoRemove"].boolean().value_or(false)) tidier_.pipe().send(kKeep);

  Words start = {"start", "--attach"};
  if (container["Config"]["OpenStdin"].boolean().value_or(false)) start.emplace_back("--interactive");
  start.push_back(container["Id"].text());
  plan = {.command = engine_.command(start), .environment = engine_.environment, .is_sandboxed = false};
  return std::move(sockets).value();
}

}  // namespace outgate
