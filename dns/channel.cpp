#include "dns/channel.hpp"

#include <ares.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/bytes.hpp"
#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/message.hpp"
#include "net/socket.hpp"

// Later versions of c-ares deprecate calls that Debian 12's has no successor for.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace outgate {
namespace {

constexpr int kDnsPort = 53;

constexpr int kTimeoutMs = 1500;  // c-ares doubles it for the second try.
constexpr int kTries = 2;
constexpr int kMaxAddresses = 16;

struct Question {
  uint16_t type;
  std::function<void(DnsAnswer)> done;
};

template <typename Record, typename Parse, typename Member>
int read_addresses(const unsigned char* reply, int size, Parse parse, Member address, DnsAnswer& answer) {
  std::array<Record, kMaxAddresses> records{};
  int count = kMaxAddresses;
  const int status = parse(reply, size, nullptr, records.data(), &count);
  for (int i = 0; status == ARES_SUCCESS && i < count; ++i) {
    const Record& record = records[static_cast<size_t>(i)];
    const auto& bytes = record.*address;
    answer.addresses.push_back(Address::from_bytes({reinterpret_cast<const char*>(&bytes), sizeof bytes}));
    const std::chrono::seconds lifetime(record.ttl);
    answer.lifetime = i == 0 ? lifetime : std::min(answer.lifetime, lifetime);
  }
  return status;
}

void on_reply(void* data, int status, int /*timeouts*/, unsigned char* reply, int size) {
  const std::unique_ptr<Question> question(static_cast<Question*>(data));
  if (status == ARES_EDESTRUCTION) return;
  DnsAnswer answer;
  if (status == ARES_ETIMEOUT) {
    answer.status = DnsAnswer::Status::timed_out;
  } else if (status == ARES_SUCCESS && size >= 4 &&
             ResponseCode(reply[3] & 0xf) == ResponseCode::no_such_name) {
    answer.status = DnsAnswer::Status::no_such_name;
  } else if (status == ARES_SUCCESS) {
    status = question->type == kTypeA ? read_addresses<ares_addrttl>(reply, size, ares_parse_a_reply,
                                                                     &ares_addrttl::ipaddr, answer)
                                      : read_addresses<ares_addr6ttl>(reply, size, ares_parse_aaaa_reply,
                                                                      &ares_addr6ttl::ip6addr, answer);
    if (status == ARES_SUCCESS || status == ARES_ENODATA) answer.status = DnsAnswer::Status::answered;
  }
  question->done(std::move(answer));
}

}  // namespace

std::string DnsChannel::host_servers() {
  const DnsChannel channel("");
  ares_addr_port_node* first = nullptr;
  ares_get_servers_ports(channel.channel_, &first);
  const Handle<void, ares_free_data> owner(first);
  std::string servers;
  for (const ares_addr_port_node* node = first; node != nullptr; node = node->next) {
    std::array<char, INET6_ADDRSTRLEN> address{};
    inet_ntop(node->family, &node->addr, address.data(), address.size());
    servers += fmt::format(fmt::runtime(node->family == AF_INET6 ? "[{}]:{} " : "{}:{} "), address.data(),
                           node->udp_port == 0 ? kDnsPort : node->udp_port);
  }
  return servers;
}

DnsChannel::DnsChannel(std::string_view servers) {
  std::vector<ares_addr_port_node> nodes;
  for (const std::string_view text : split_words(servers, " ")) {
    const std::optional<Endpoint> server = Endpoint::parse(text);
    if (!server) fail("cannot set up the upstream resolver: `{}` is not an address", text);
    nodes.push_back({.family = server->family(), .udp_port = server->port, .tcp_port = server->port});
    std::memcpy(&nodes.back().addr, server->address.bytes().data(), server->address.bytes().size());
  }
  for (size_t i = 1; i < nodes.size(); ++i) nodes[i - 1].next = &nodes[i];
  ares_options options{};
  options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
  options.timeout = kTimeoutMs;
  options.tries = kTries;
  options.sock_state_cb = on_socket;
  options.sock_state_cb_data = this;
  int status = ares_init_options(
      &channel_, &options, ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS && !nodes.empty()) {
    status = ares_set_servers_ports(channel_, nodes.data());
    if (status != ARES_SUCCESS) ares_destroy(channel_);
  }
  if (status != ARES_SUCCESS) fail("cannot set up the upstream resolver: {}", ares_strerror(status));
  const ares_sock_config_callback mark = [](ares_socket_t socket, int /*type*/, void* /*data*/) {
    mark_as_own(socket);
    return int{ARES_SUCCESS};
  };
  ares_set_socket_configure_callback(channel_, mark, nullptr);
  driver_.emplace(drive());
}

DnsChannel::~DnsChannel() { ares_destroy(channel_); }

void DnsChannel::ask(const HostName& name, uint16_t type, std::function<void(DnsAnswer)> done) {
  // The id is ours: older versions of c-ares draw theirs from a weak generator.
  const uint16_t id = ByteReader(random_bytes(2)).u16();
  unsigned char* message = nullptr;
  int size = 0;
  if (ares_create_query(name.text().c_str(), kClassInternet, type, id, 1, &message, &size, 0) !=
      ARES_SUCCESS) {
    done({});
    return;
  }
  const Handle<unsigned char, ares_free_string> owner(message);
  ares_send(channel_, message, size, on_reply, new Question{type, std::move(done)});
  wake_.notify();
}

void DnsChannel::on_socket(void* channel, int fd, int readable, int writable) {
  auto& self = *static_cast<DnsChannel*>(channel);
  self.sockets_.erase(fd);
  if (readable == 0 && writable == 0) return;
  const auto note = [&self, fd](Readiness::For what) {
    self.ready_.emplace_back(fd, what);
    self.wake_.notify();
  };
  try {
    Readiness& socket = self.sockets_.try_emplace(fd, fd, note).first->second;
    if (readable != 0) socket.expect(Readiness::For::reading);
    if (writable != 0) socket.expect(Readiness::For::writing);
  } catch (const Error&) {
    // It must not unwind through c-ares. Unwatched, the question times out.
  }
}

// c-ares is only ever entered from a task, since it replaces the watch whose callback would be running.
Task<> DnsChannel::drive() {
  Deadline timeout(wake_);
  for (;;) {
    co_await wake_.wait();
    for (const auto& [fd, what] : std::exchange(ready_, {})) {
      // It goes on wanting the same, unless it says otherwise to on_socket().
      if (const auto found = sockets_.find(fd); found != sockets_.end()) found->second.expect(what);
      ares_process_fd(channel_, what == Readiness::For::reading ? fd : ARES_SOCKET_BAD,
                      what == Readiness::For::writing ? fd : ARES_SOCKET_BAD);
    }
    ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (timeval wait{}; ares_timeout(channel_, nullptr, &wait) != nullptr) {
      timeout.set(std::chrono::seconds(wait.tv_sec) + std::chrono::microseconds(wait.tv_usec + 1000));
    }
  }
}

}  // namespace outgate
