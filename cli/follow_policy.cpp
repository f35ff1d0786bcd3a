// --follow-policy, for a file that is replaced from outside, as a ConfigMap's is.
#include <sys/stat.h>

#include "cli/control_client.hpp"
#include "cli/own_session.hpp"

namespace outgate {
namespace {

constexpr Duration kLookEvery = std::chrono::seconds(1);

std::string stamp_of(const std::vector<std::string>& paths) {
  std::string stamp;
  for (const std::string& path : paths) {
    struct stat status {};
    stat(path.c_str(), &status);
    stamp += fmt::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec);
  }
  return stamp;
}

}  // namespace

// A file is read once it has stood still for a look, since half of one may lack its deny rules. No secret is
// read again, so each credential keeps its own.
Task<> OwnSession::Running::follow_policy(PolicyOptions options, LoadedPolicy loaded, Health& health) {
  for (std::string seen, taken;;) {
    co_await sleep_for(kLookEvery);
    if (const std::string now = stamp_of(loaded.paths); std::exchange(seen, now) != now || seen == taken)
      continue;
    std::string fault;
    try {
      LoadedPolicy next = load_policy(options);
      if (next.policy->sha256 != loaded.policy->sha256) {
        skip_sandbox_keys(*next.policy);
        Envelope order{"policy", policy_order(next, {}).done()};
        co_await command(std::move(order));
        loaded = std::move(next);
      }
    } catch (const Error& error) {
      fault = fmt::format("has changed, but the old one stays in force: {}", error.what());
    }
    if (fault.empty()) taken = seen;
    health.report("the policy", fault);
  }
}

}  // namespace outgate
