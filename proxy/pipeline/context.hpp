#pragma once

#include "dns/name_table.hpp"
#include "identity/inquiries.hpp"
#include "identity/verifiers.hpp"
#include "proxy/gate/gate.hpp"
#include "proxy/pipeline/approvals.hpp"
#include "proxy/upstream/upstreams.hpp"

namespace outgate {

class Catalog;
class Renewals;
struct Context;

// Makes a verifier's request. It passes the pipeline like any other crossing.
Task<LookupReply> fetch(Context& context, LookupRequest query);

// A connection from the sandbox that is being inspected.
struct OpenConnection
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  const Destination& target;
  Socket& socket;
};

// What all the connections of one session share.
struct Context : NonMovable {
  Context(Session& owner, Authority& signer, const NameTable& table, const UpstreamSettings& settings,
          Catalog& packages)
      : session(owner),
        authority(signer),
        names(table),
        gate(owner),
        dialer(settings),
        upstreams(dialer),
        tls(signer),
        catalog(packages),
        verifiers(owner, [this](LookupRequest query) { return fetch(*this, std::move(query)); }),
        inquiries(owner, [this](LookupRequest query) { return fetch(*this, std::move(query)); }),
        approvals(owner, [this](LookupRequest query) { return fetch(*this, std::move(query)); }) {}

  Duration idle() const { return session.idle(); }

  // A host that has been sent a secret may repeat it in any later reply, so all its replies are scrubbed.
  bool may_know_secret(const Destination& destination) const {
    return dialer.shows_password_for(destination) ||
           std::ranges::any_of(secret_hosts,
                               [&](const HostPattern& host) { return host.matches_host(destination.host); });
  }

  Session& session;
  const Authority& authority;
  const NameTable& names;
  Gate gate;
  Dialer dialer;
  Upstreams upstreams;
  TlsServer tls;
  Catalog& catalog;
  Renewals* renewals = nullptr;           // Set if any credential's token is renewed.
  std::vector<HostPattern> secret_hosts;  // Those that this policy or an earlier one sends a secret to.
  boost::intrusive::list<OpenConnection, boost::intrusive::constant_time_size<false>> open_connections;
  size_t retry_bytes = 0;  // Of request bodies that are kept in case they must be sent again.
  // Last, since their lookups use all the rest.
  Verifiers verifiers;
  Inquiries inquiries;
  Approvals approvals;
};

}  // namespace outgate
