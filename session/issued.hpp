// What allowed replies have handed to a session: cookies, redirects and tokens. Each stands for the request
// that earned it. The tables are bounded; what drops out of them is foreign again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/http.hpp"
#include "base/lru_cache.hpp"
#include "policy/body.hpp"
#include "policy/principal.hpp"

namespace outgate {

class Issued final : public Facts {
 public:
  using Owners = std::vector<Principal>;  // None if it was earned anonymously.

  struct Redirect {
    Owners owners;
    std::vector<std::string> rules;
    std::string method = "GET";
    std::vector<std::string> fields;  // Hashes of the header values that were handed out with it.
    bool is_capability = false;       // The URL itself is the credential.
    Instant expires;
  };
  struct Cookie {
    // Which writes may carry one that was earned anonymously. It could be a stranger's login.
    enum class Writes { none, anonymous, all };
    Owners owners;
    Writes writes = Writes::none;
  };

  void add_cookie(const HostName& from, const Request& asked, std::string_view set_cookie,
                  const Owners& owners);
  // `pair` is `NAME=VALUE`.
  const Cookie* find_cookie(const HostName& host, std::string_view pair);

  void note_referrer(const HostName& from, const HostName& to);
  void add_redirect(const HostName& from, const Url& to, Redirect redirect);
  const Redirect* find_redirect(const Destination& destination, const Request& request);
  // A URL that was handed out may be asked for in any spelling. This gives the target itself if it is spelt
  // as it was then, and otherwise its normal form, so that the spelling carries nothing.
  std::string plain_spelling(const Destination& destination, const std::string& target);
  // The host that last sent the client to this one, if any did.
  const std::string* referrer_of(std::string_view host) { return referrers_.find(host); }

  // A registry's redirect for a download.
  void add_download(const Url& to, PackageRedirect download);
  // A file that a registry's metadata lists at a URL that no grammar reads.
  void add_listed(const Url& at, PackageRedirect download);
  std::optional<PackageRedirect> find_download(const Destination& destination, const std::string& target);

  void add_token(std::string_view token, std::vector<HostPattern> hosts, const Owners& owners);
  const Owners* find_token(const Destination& destination, std::string_view token);
  // Part of a URL's signature, which is good only in a query for that same path.
  void add_signature(const Url& url, std::string_view text, const Owners& owners);
  const Owners* find_signature(const Destination& destination, const Request& request, std::string_view text);

  // Of something that a model's provider has stored.
  void add_id(std::string_view id);
  bool was_given(std::string_view id) override;

 private:
  struct Token {
    Owners owners;
    std::vector<HostPattern> hosts;
  };
  static constexpr size_t kKept = 4096;

  // Keys are hashes, so that a long value costs no more than a short one.
  LruCache<Cookie> cookies_{kKept};
  LruCache<bool> spellings_{16 * kKept};
  LruCache<bool> ids_{16 * kKept};
  LruCache<PackageRedirect> listed_{8 * kKept};
  LruCache<Redirect> redirects_{kKept};
  LruCache<PackageRedirect> downloads_{kKept};
  LruCache<Token> tokens_{kKept};
  LruCache<Owners> signatures_{kKept};
  LruCache<std::string> referrers_{256};
};

}  // namespace outgate
