#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/host_name.hpp"
#include "net/job.hpp"

struct ares_channeldata;

namespace outgate {

struct DnsAnswer {
  enum class Status { answered, no_such_name, timed_out, failed };
  Status status = Status::failed;
  std::vector<Address> addresses;
  std::chrono::seconds lifetime{0};
};

// c-ares on our loop. It asks exactly the question it is given, with no search domains.
class DnsChannel : NonMovable {
 public:
  // `servers` are endpoints, separated by spaces. With none, it reads the host's configuration. Throws an
  // Error.
  explicit DnsChannel(std::string_view servers);
  // Those of the host's configuration as it is now.
  static std::string host_servers();
  ~DnsChannel();

  // `done` is called once, perhaps before this returns, unless the channel is destroyed first.
  void ask(const HostName& name, uint16_t type, std::function<void(DnsAnswer)> done);

 private:
  static void on_socket(void* channel, int fd, int readable, int writable);
  Task<> drive();

  ares_channeldata* channel_ = nullptr;
  std::map<int, Readiness> sockets_;
  std::vector<std::pair<int, Readiness::For>> ready_;
  Event wake_;
  std::optional<Job> driver_;
};

}  // namespace outgate
