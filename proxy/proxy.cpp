#include "proxy/proxy.hpp"

#include <fmt/format.h>
#include <netinet/in.h>

#include "proxy/downstream/downstream.hpp"

namespace outgate {
namespace {

// SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose headers clash with the C library's.
constexpr int kOriginalDestination = 80;

// Where the sandbox was connecting before the fence turned it here.
Endpoint original_destination(int fd, int family) {
  SocketAddress address;
  if (getsockopt(fd, family == AF_INET ? SOL_IP : SOL_IPV6, kOriginalDestination, address.get(),
                 &address.size) != 0) {
    return local_endpoint(fd);  // Loopback, which no rule can allow.
  }
  return Endpoint::from(address);
}

}  // namespace

bool Proxy::has_room_for(const Destination* target) {
  const uint64_t limit = context_.session.policy()->limits.connections;
  if (connections_.size() < limit) return true;
  Crossing crossing{
      .kind = CrossingKind::tunnel,
      .refusal = {Reason::limit_exceeded, fmt::format("the session already has {} connections open", limit),
                  "raise `limits.connections` in the policy"}};
  if (target != nullptr) crossing.aim_at(*target);
  context_.session.record(crossing);
  return false;
}

// Permits already let nothing more out. The wait is for their refusals to reach their clients.
Task<> Proxy::close_after_changes() {
  for (;;) {
    co_await changed_.wait();
    for (int turn = 0; turn < kTurnsToClose / 2; ++turn) co_await Loop::current().end_of_turn().wait();
    if (context_.session.suspension()) connections_.cancel_all();
    for (OpenConnection& open : context_.open_connections) {
      if (!evaluate_connection(*context_.session.policy(), open.target).allowed())
        ::shutdown(open.socket.fd(), SHUT_RDWR);
    }
    context_.upstreams.close_idle();
  }
}

void Proxy::revoke_changed_secrets(const Vault& before) {
  for (const Vault::Entry& old : before.entries()) {
    const Vault::Entry& entry = context_.session.vault().entry(old.name);
    if (entry.value.secret.equals(old.value.secret.expose())) continue;
    context_.gate.revoke_users_of(entry);
    // A lookup may be about to show the old secret, and a registry's token was earned with it.
    context_.verifiers.let_go_of_policy();
    context_.catalog.tokens.clear();
  }
}

// On any port, since one server often has several. Past the limit, every host is taken to know a secret.
void Proxy::note_secret_hosts() {
  constexpr size_t kMaxHosts = 1024;
  std::vector<HostPattern>& hosts = context_.secret_hosts;
  const auto add = [&](const HostPattern& host) {
    if (hosts.size() <= kMaxHosts && std::ranges::count(hosts, host.text(), &HostPattern::text) == 0)
      hosts.push_back(host);
  };
  for (const CredentialSpec& credential : context_.session.policy()->credentials) {
    std::ranges::for_each(credential.hosts, add);
    if (credential.renewal)
      add(HostPattern::parse(credential.renewal->url.destination.host.url_text(), Ports::every));
  }
  for (const VerifierSpec& verifier : context_.session.policy()->verifiers) {
    if (verifier.client_secret)
      add(HostPattern::parse(verifier.url->destination.host.url_text(), Ports::every));
  }
  if (hosts.size() > kMaxHosts) hosts = HostPattern::everything();
}

void Proxy::set_policy(PolicyPtr policy, const Secrets& secrets) {
  const PolicyPtr old_policy = context_.session.policy();  // Lookups point into it.
  const Vault before = context_.session.vault();
  context_.session.set_policy(std::move(policy), secrets);
  note_secret_hosts();
  context_.verifiers.let_go_of_policy();
  context_.catalog.tokens.clear();
  context_.gate.reevaluate_all(
      [this](const Permit& permit) { return context_.dialer.may_have_reached(permit); });
  revoke_changed_secrets(before);
  context_.approvals.note_change();
  changed_.notify();
}

void Proxy::set_secret(const std::string& name, const SecretValue& value) {
  const Vault before = context_.session.vault();
  context_.session.set_secret(name, value, Session::ChangedBy::request);
  revoke_changed_secrets(before);
}

Task<> Proxy::accept_captured(Fd listening) {
  const int family = local_endpoint(listening.get()).family();
  Listener listener(std::move(listening));
  for (;;) {
    Fd socket = co_await listener.accept();
    const Endpoint original = original_destination(socket.get(), family);
    Destination target{Scheme::opaque, context_.names.host_at(original.address), original.port};
    if (has_room_for(&target))
      connections_.spawn(serve_captured(context_, std::move(socket), std::move(target)));
  }
}

Task<> Proxy::accept_explicit(Fd listening, Secret password) {
  Listener listener(std::move(listening));
  for (;;) {
    Fd socket = co_await listener.accept();
    if (has_room_for(nullptr)) connections_.spawn(serve_explicit(context_, std::move(socket), password));
  }
}

Task<> Proxy::accept_inbound(Fd listening, const Publication& publication, const OpenInside& open_inside) {
  Listener listener(std::move(listening));
  for (;;) {
    Fd socket = co_await listener.accept();
    if (has_room_for(nullptr))
      connections_.spawn(serve_inbound(context_, std::move(socket), publication, open_inside));
  }
}

}  // namespace outgate
