#pragma once

#include "dns/name_table.hpp"
#include "proxy/context.hpp"

namespace outgate {

// One session's proxy. It accepts connections and holds them; destroying it closes them all.
class Proxy : Pinned {
 public:
  Proxy(Session& session, Authority& authority, const NameTable& names, const UpstreamSettings& settings)
      : context_(session, authority, settings), names_(names) {}

  // Each accepts on a listening socket for as long as its task runs.
  Task<> accept_captured(Fd listening);
  Task<> accept_explicit(Fd listening);

  // Waits until no allowed crossing is under way.
  Task<bool> until_idle() { return context_.gate.until_idle(); }

 private:
  bool has_room_for(const Destination* target);

  Context context_;
  const NameTable& names_;
  JobSet connections_;
};

}  // namespace outgate
