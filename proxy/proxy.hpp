#pragma once

#include "proxy/packages/catalog.hpp"
#include "proxy/pipeline/inbound.hpp"

namespace outgate {

// One session's proxy. It accepts connections and holds them; destroying it closes them all.
class Proxy : NonMovable {
 public:
  Proxy(Session& session, Authority& authority, const NameTable& names, const UpstreamSettings& settings)
      : context_(session, authority, names, settings, catalog_), closer_(close_after_changes()) {
    note_secret_hosts();
    session.on_suspend = [this] {
      context_.gate.revoke_all(context_.session.suspension());
      context_.approvals.note_change();
      changed_.notify();
    };
  }
  ~Proxy() { context_.session.on_suspend = nullptr; }

  // Each accepts on a listening socket for as long as its task runs.
  Task<> accept_captured(Fd listening);
  Task<> accept_explicit(Fd listening, Secret password = {});
  Task<> accept_inbound(Fd listening, const Publication& publication, const OpenInside& open_inside);

  // As in Session. Nothing more passes for what is now refused, and it is closed within a few turns.
  static constexpr int kTurnsToClose = 6;
  void set_policy(PolicyPtr policy, const Secrets& secrets);
  void set_secret(const std::string& name, const SecretValue& value);

  Context& context() { return context_; }

  // Waits until no allowed crossing is under way.
  Task<bool> until_idle() { return context_.gate.until_idle(); }

 private:
  bool has_room_for(const Destination* target);
  Task<> close_after_changes();
  void note_secret_hosts();
  void revoke_changed_secrets(const Vault& before);

  Catalog catalog_;
  Context context_;

  JobSet connections_;
  Event changed_;
  Job closer_;
};

}  // namespace outgate
