#pragma once

#include <string>
#include <vector>

#include "identity/secret_writer.hpp"
#include "identity/slots.hpp"
#include "identity/token.hpp"
#include "session/session.hpp"

namespace outgate {

// The credentials that one request presents: whose they are, and what must change before it leaves.
class RequestCredentials {
 public:
  // `body` is the whole of it if it has slots, and otherwise empty.
  RequestCredentials(const Request& request, std::string_view body, const Destination& destination,
                     Session& session, Providers providers);

  // A cookie that is neither the session's nor issued to it does not count here: it is dropped, not refused.
  const Principals& who() const { return who_; }
  void note_redirect(const PackageRedirect* redirect) { who_.redirected = redirect; }
  // What a verifier is shown for one of the caller's actors.
  const Token& token(size_t principal) const { return tokens_[principal]; }
  void add_proof(size_t principal, Proof proof) { who_.all[principal].proofs.push_back(std::move(proof)); }
  // Drops the cookies that were issued to some account, for a request that is refused with them. False if it
  // has none.
  bool drop_earned_cookies();

  // The credential with whose placeholder the request is signed, if it is.
  const Vault::Entry* signer() const { return signer_; }
  bool has_slot_in_body() const;

  // For the record.
  Identity identity(const Decision& decision) const;

  struct Applied {
    size_t head_bytes = 0;    // That the sandbox chose: the target, and each field's name and value.
    Substitutions encodings;  // The secrets as they now stand in the request, where that is not as they are.
  };
  // Swaps each placeholder for its secret and drops cookies; or, if the verdict adds a credential, drops all
  // the client's own. The verdict must allow the request, which shows that each secret is bound to the
  // destination and will travel over verified TLS.
  Applied apply(Request& request, std::string& body, const Decision& decision) const;

 private:
  struct Cookie {
    std::string text;
    enum class Standing { unknown, own, anonymous, earned } standing = Standing::unknown;
  };

  const Vault::Entry* recognise(std::string_view token) const;
  const Vault::Entry* recognise_key_id(std::string_view id) const;
  void classify(const Slot& slot, const Request& request);
  void classify_basic(const Slot& slot);
  void classify_cookie(const Slot& slot);

  bool inherit(const Issued::Owners* owners);
  void add_own(const Vault::Entry& entry, std::string_view token, const Slot& slot, std::string header = "");
  void add_principal(const Vault::Entry* own, Token token);
  void rewrite_cookies(Request& request, bool keep_unknown) const;
  void drop_slots(Request& request) const;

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
