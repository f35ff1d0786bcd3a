#pragma once

#include <string>
#include <vector>

#include "identity/lookups.hpp"
#include "identity/secret_writer.hpp"
#include "identity/slots.hpp"
#include "session/session.hpp"

namespace outgate {

// The credentials that one request presents, and whose they are.
class RequestCredentials {
 public:
  // `body` is the whole of it if it has slots, and otherwise empty.
  RequestCredentials(const Request& request, std::string_view body, const Destination& destination,
                     Session& session, Providers providers);

  // A cookie that is neither the session's nor issued to it does not count here: it is dropped, not refused.
  const Principals& who() const { return who_; }
  // For a request that is under way when the policy changes.
  void restrict_to(const Policy& policy);
  // What a verifier is shown for one of the caller's actors.
  const Token& token(size_t principal) const { return tokens_[principal]; }
  void add_proof(size_t principal, Proof proof) { who_.all[principal].proofs.push_back(std::move(proof)); }
  // Drops the cookies that were issued to some account, for a request that is refused with them. False if it
  // has none.
  bool drop_earned_cookies();

  // The credential with whose placeholder the request is signed, if it is.
  const Vault::Entry* signer() const { return signer_; }
  const std::vector<Slot>& slots() const { return slots_; }
  const SecretWriter& writer() const { return writer_; }
  bool has_cookies() const { return !cookies_.empty(); }
  bool withholds_issued_cookie() const;
  bool is_unknown_cookie(std::string_view text) const;

  // For the record.
  Identity identity(const Decision& decision) const;

 private:
  struct Cookie {
    std::string text;
    enum class Standing { unknown, own, anonymous, earned } standing = Standing::unknown;
    bool was_issued = false;
    bool suits_anonymous_write = false;
  };

  const Vault::Entry* recognise(std::string_view token) const;
  const Vault::Entry* recognise_key_id(std::string_view id) const;
  void classify(const Slot& slot, const Request& request);
  void classify_basic(const Slot& slot);
  void classify_cookie(const Slot& slot);

  bool inherit(const Issued::Owners* owners);
  void add_own(const Vault::Entry& entry, std::string_view token, const Slot& slot, std::string header = "");
  void add_principal(const Vault::Entry* own, Token token);

  const Destination& destination_;
  Session& session_;
  std::vector<Slot> slots_;
  SecretWriter writer_;
  bool is_read_;
  Principals who_;
  std::vector<Token> tokens_;
  std::vector<Cookie> cookies_;
  size_t count_before_cookies_ = 0;
  Issued::Owners cookie_owners_;
  const Vault::Entry* signer_ = nullptr;
};

// For the record of a request that is refused before its verdict: whose credentials its head carries.
Identity identify(const Request& request, const Destination& destination, Session& session);

}  // namespace outgate
