#pragma once

#include "proxy/context.hpp"
#include "proxy/inbound.hpp"

namespace outgate {

// One session's proxy. It accepts connections and holds them; destroying it closes them all.
class Proxy : Pinned {
 public:
  Proxy(Session& session, Authority& authority, const NameTable& names, const UpstreamSettings& settings)
      : context_(session, authority, names, settings), closer_(close_on_suspension()) {
    session.on_suspend = [this] { suspended_.notify(); };
  }
  ~Proxy() { context_.session.on_suspend = nullptr; }

  // Each accepts on a listening socket for as long as its task runs.
  Task<> accept_captured(Fd listening);
  Task<> accept_explicit(Fd listening);
  Task<> accept_inbound(Fd listening, const Publication& publication, const OpenInside& open_inside);

  // Waits until no allowed crossing is under way.
  Task<bool> until_idle() { return context_.gate.until_idle(); }

 private:
  bool has_room_for(const Destination* target);
  Task<> close_on_suspension();

  Context context_;

  JobSet connections_;
  Event suspended_;
  Job closer_;
};

}  // namespace outgate
