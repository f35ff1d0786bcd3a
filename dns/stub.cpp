#include "dns/stub.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kQueriesPerTurn = 64;
constexpr size_t kMaxQuerySize = 4 * kKiB;
constexpr size_t kMaxConnections = 64;
constexpr size_t kRememberedDenials = 8;
constexpr Duration kConnectionIdle = std::chrono::seconds(10);

std::optional<Address> loopback_answer(const DnsQuery& query) {
  if (query.klass != kClassInternet) return std::nullopt;
  return Address::parse(query.type == kTypeA ? "127.0.0.1" : query.type == kTypeAaaa ? "::1" : "");
}

bool is_reverse_name(std::string_view name) {
  constexpr size_t kNibblesAndDots = 63;
  if (name.ends_with(".in-addr.arpa")) return Address::parse(cut(name, ".in-addr.arpa").before).has_value();
  return name.substr(std::min(name.size(), kNibblesAndDots)) == ".ip6.arpa" && split(name, ".").size() == 34;
}

}  // namespace

// Clients make these on their own: reverse lookups, apt's search for the service records of a host that a
// rule names, and a denied or named host with one of the host's search suffixes. Nothing else may count as
// routine, or a tunnel could keep itself out of the notices.
bool Stub::is_routine(const std::string& name) {
  if (is_reverse_name(name)) return true;
  if (const Halves halves = cut(name, "._tcp."); halves.before == "_http" || halves.before == "_https") {
    const std::optional<HostName> host = HostName::parse(halves.after);
    if (host && evaluate_name(*session_.policy(), *host).allowed()) return true;
  }
  for (const std::string& suffix : search_suffixes_) {
    if (!name.ends_with('.' + suffix)) continue;
    const std::string stem = name.substr(0, name.size() - suffix.size() - 1);
    const std::optional<HostName> host = HostName::parse(stem);
    if (is_one_of(stem, lately_denied_) || (host && evaluate_name(*session_.policy(), *host).route.is_named))
      return true;
  }
  if (!is_one_of(name, lately_denied_)) {
    if (lately_denied_.size() == kRememberedDenials) lately_denied_.pop_front();
    lately_denied_.push_back(name);
  }
  return false;
}

void Stub::evaluate(Pending& pending, const std::optional<HostName>& host, Crossing& crossing) {
  const DnsQuery& query = pending.query;
  Decision decision;
  if (!host || host->address()) {
    decision.refusal = {Reason::host_not_allowed, "it is not a host name"};
  } else if (!host->is_internal()) {
    decision = evaluate_name(*session_.policy(), *host);
  }
  apply_decision(decision, crossing);
  if (crossing.refusal) {
    const bool is_unprompted = is_routine(query.name);
    crossing.routine = crossing.routine || is_unprompted;
    if (!decision.gets_address || is_unprompted) return;
  }
  if (query.type == kTypeA && query.klass == kClassInternet) {
    using Kind = NameTable::Kind;
    pending.answer = names_.address_of(*host, decision.route.is_named ? Kind::named
                                              : decision.allowed()    ? Kind::wildcard
                                                                      : Kind::unlisted);
    if (!pending.answer && !crossing.refusal)
      crossing.refusal = {Reason::limit_exceeded, "the session has looked up too many different names"};
    if (!pending.answer) return;
  }
  pending.code = ResponseCode::no_error;
}

Stub::Pending Stub::decide(std::string_view message) {
  Pending pending{parse_dns_query(message)};
  const DnsQuery& query = pending.query;
  Crossing crossing{.kind = CrossingKind::dns};
  if (query.form == DnsQuery::Form::question) {
    const std::optional<HostName> host = HostName::parse(query.name);
    if (host && !host->address() && host->is_local()) {
      return {query, ResponseCode::no_error, loopback_answer(query)};  // RFC 6761
    }
    crossing.host = query.name;
    crossing.qtype = dns_type_name(query.type);
    evaluate(pending, host, crossing);
    if (host && host->is_internal()) return pending;
  } else {
    crossing.refusal = {Reason::malformed_request, "it is not a well-formed DNS query"};
    pending.code =
        query.form == DnsQuery::Form::malformed ? ResponseCode::format_error : ResponseCode::not_implemented;
  }
  pending.receipt = session_.record(crossing);
  if (session_.suspension() && pending.code == ResponseCode::no_error)
    return {query, ResponseCode::no_such_name, {}, pending.receipt};
  return pending;
}

std::string Stub::reply(const Pending& pending) {
  const bool recorded = !pending.receipt || session_.journal().commit(pending.receipt);
  if (pending.query.form == DnsQuery::Form::not_a_query) return {};
  if (!recorded) return make_dns_reply(pending.query, ResponseCode::no_such_name);
  return make_dns_reply(pending.query, pending.code, pending.answer);
}

Task<> Stub::serve_datagrams(Fd socket) {
  Inbox inbox(std::move(socket));
  for (;;) {
    std::vector<std::pair<Pending, SocketAddress>> batch;
    for (Buffer buffer; batch.size() < kQueriesPerTurn;) {
      const std::span<char> room = buffer.room(kMaxQuerySize);
      SocketAddress sender;
      const ssize_t got = ::recvfrom(inbox.fd(), room.data(), room.size(), 0, sender.get(), &sender.size);
      if (got < 0) break;
      batch.emplace_back(decide({room.data(), static_cast<size_t>(got)}), sender);
    }
    for (auto& [pending, sender] : batch) {
      const std::string bytes = reply(pending);
      if (!bytes.empty()) ::sendto(inbox.fd(), bytes.data(), bytes.size(), 0, sender.get(), sender.size);
    }
    if (batch.size() == kQueriesPerTurn) {
      co_await Loop::current().end_of_turn().wait();
    } else {
      co_await inbox.wait();
    }
  }
}

Task<> Stub::serve_connections(Fd listening) {
  Listener listener(std::move(listening));
  JobSet connections;
  for (;;) {
    while (connections.size() == kMaxConnections) co_await connections.shrunk().wait();
    Fd socket = co_await listener.accept();
    connections.spawn(serve_connection(std::move(socket)));
  }
}

// Each message follows its length in two bytes (RFC 7766).
Task<> Stub::serve_connection(Fd socket) {
  Stream stream(std::move(socket));
  Buffer& input = stream.input();
  for (;;) {
    std::optional<bool> ok = co_await with_timeout(kConnectionIdle, stream.fill_to(2));
    if (ok != true && input.empty()) co_return;
    const size_t size = ByteReader(input.view()).u16();
    if (ok == true && size <= kMaxQuerySize)
      ok = co_await with_timeout(kConnectionIdle, stream.fill_to(2 + size));

    const bool whole = ok == true && size <= kMaxQuerySize;
    const Pending pending = decide(whole ? input.view().substr(2, size) : "");
    co_await Loop::current().end_of_turn().wait();
    const std::string bytes = reply(pending);
    if (bytes.empty()) co_return;
    input.consume(2 + size);

    std::string framed;
    append_u16(framed, bytes.size());
    stream.put(framed + bytes);
    ok = co_await with_timeout(kConnectionIdle, stream.flush());
    if (ok != true) co_return;
  }
}

}  // namespace outgate
