#pragma once

#include <map>

#include "proxy/pipeline/renewals.hpp"
#include "service/channel.hpp"

namespace outgate {

// A worker's side of its credentials' keepers; see keeper.hpp. It must not outlive the context.
class KeeperLines final : public Renewals, NonMovable {
 public:
  explicit KeeperLines(Context& context) : context_(context) {}
  ~KeeperLines() override { context_.renewals = nullptr; }

  // It replaces any earlier one. Throws an Error if the credential needs none.
  void add(const std::string& credential, Fd end);
  // For a credential that has been given a secret by other means, or revoked, or dropped.
  void drop(const std::string& credential);

  Task<Refusal> make_fresh(std::string credential) override;
  Task<Renewed> renew(std::string credential, std::string client_secret) override;

 private:
  struct Line : NonMovable {
    Line(PolicyPtr of, const std::string& name, Fd end)
        : policy(std::move(of)), spec(*policy->credential(name)), channel(std::move(end)) {}

    PolicyPtr policy;
    const CredentialSpec& spec;
    Channel channel;
    bool is_busy = false;
    bool is_dropped = false;
    Renewed last;
    Instant valid_until, ask_at;
    Event changed;
  };
  using LinePtr = std::shared_ptr<Line>;

  Task<bool> ask(LinePtr line, Envelope question, Duration timeout);
  Task<> converse(LinePtr line, Envelope question);
  Task<> lend(Line& line, std::string request);
  void note_answer(Line& line, const std::optional<Envelope>& answer);
  Task<> refresh(LinePtr line);

  Context& context_;
  std::map<std::string, LinePtr> lines_;
  JobSet jobs_;
};

}  // namespace outgate
