#pragma once

#include "proxy/gate.hpp"
#include "proxy/upstreams.hpp"

namespace outgate {

// What all the connections of one session share.
struct Context : Pinned {
  Context(Session& owner, Authority& signer, const UpstreamSettings& settings)
      : session(owner), authority(signer), gate(owner), upstreams(settings), tls(signer) {}

  Duration idle() const { return session.policy()->limits.idle; }

  Session& session;
  const Authority& authority;
  Gate gate;
  Upstreams upstreams;
  TlsServer tls;
};

}  // namespace outgate
