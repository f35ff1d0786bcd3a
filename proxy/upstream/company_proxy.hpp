// A proxy that this host must itself go through.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_name.hpp"
#include "base/reason.hpp"
#include "base/secret.hpp"
#include "net/stream.hpp"

namespace outgate {

struct CompanyProxy {
  Destination server;
  Secret password;       // Or the user's name, if that is a token that stands alone.
  Secret authorization;  // The value of Proxy-Authorization; may be empty.

  // `[http://][USER:PASSWORD@]HOST[:PORT]`. Throws an Error, which never repeats the URL.
  static CompanyProxy parse(std::string_view url);
};

class CompanyProxies {
 public:
  std::optional<CompanyProxy> for_http;
  std::optional<CompanyProxy> for_others;

  // The value of NO_PROXY: `*`, or names (each with those under it), addresses and CIDRs, each with a port or
  // none.
  void set_exceptions(std::string_view list);

  // Null if the destination is dialled directly.
  const CompanyProxy* choose(const Destination& destination) const;

 private:
  struct Exception {
    std::string suffix;
    std::optional<Cidr> range;
    std::optional<uint16_t> port;
    bool matches(const Destination& destination) const;
  };
  std::vector<Exception> exceptions_;
};

// Asks the proxy at the other end of `stream` for a tunnel. What follows its answer stays in the stream's
// input.
Task<Refusal> request_tunnel(Stream& stream, const CompanyProxy& proxy, const Destination& destination);

Refusal proxy_refusal(int status);

}  // namespace outgate
