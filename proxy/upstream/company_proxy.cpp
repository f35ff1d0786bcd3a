#include "proxy/upstream/company_proxy.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "http/http1_wire.hpp"

namespace outgate {

CompanyProxy CompanyProxy::parse(std::string_view url) {
  url = trim(url);
  if (const Halves scheme = cut(url, "://"); scheme.found) {
    if (parse_scheme(scheme.before) != Scheme::http) fail("only an http:// proxy is supported");
    url = scheme.after;
  }
  const size_t at = url.rfind('@');
  const std::optional<Destination> server = Destination::parse(Scheme::http, trim(url.substr(at + 1), "/"));
  if (!server)
    fail("it is not a proxy's URL; write http://HOST:PORT, with USER:PASSWORD@ before the host if needed");

  CompanyProxy proxy{*server};
  if (at != std::string_view::npos) {
    const Halves user = cut(url.substr(0, at), ":");
    proxy.password = Secret(percent_decode(user.after.empty() ? user.before : user.after));
    const Secret pair(percent_decode(user.before) + ':' + percent_decode(user.after));
    proxy.authorization = Secret("Basic " + base64_encode(pair.expose()));
  }
  return proxy;
}

void CompanyProxies::set_exceptions(std::string_view list) {
  for (const std::string_view entry : split_words(list, ", ")) {
    const HostAndPort parts =
        (Cidr::parse(entry) ? std::nullopt : split_port(entry)).value_or(HostAndPort{entry, {}});
    const std::string_view name = trim(parts.host, "*.");
    if (!name.empty() || parts.host == "*")
      exceptions_.push_back({lower(name), Cidr::parse(parts.host), parts.port});
  }
}

bool CompanyProxies::Exception::matches(const Destination& destination) const {
  const HostName& host = destination.host;
  if (port && port != destination.port) return false;
  if (suffix.empty()) return true;
  if (host.address()) return range && range->contains(*host.address());
  return host.text() == suffix || host.text().ends_with('.' + suffix);
}

const CompanyProxy* CompanyProxies::choose(const Destination& destination) const {
  const std::optional<CompanyProxy>& proxy = destination.scheme == Scheme::http ? for_http : for_others;
  const auto excepts = [&](const Exception& exception) { return exception.matches(destination); };
  return proxy && std::ranges::none_of(exceptions_, excepts) ? &*proxy : nullptr;
}

Refusal proxy_refusal(int status) {
  const char* remedy =
      status == 407   ? "give its user and password in the proxy's URL: http://USER:PASSWORD@HOST:PORT"
      : status == 403 ? "many proxies tunnel only to port 443; NO_PROXY lists hosts to dial directly"
                      : "";
  return {Reason::upstream_proxy_failed,
          std::string(trim(fmt::format("the company proxy answered {} {}", status, usual_phrase(status)))),
          remedy};
}

Task<Refusal> request_tunnel(Stream& stream, const CompanyProxy& proxy, const Destination& destination) {
  const std::string target = fmt::format("{}:{}", destination.host.url_text(), destination.port);
  Http1Wire wire(stream);
  wire.put_line({"CONNECT ", target, " HTTP/1.1"});
  wire.put_field("Host", target);
  if (!proxy.authorization.empty()) wire.put_field("Proxy-Authorization", proxy.authorization.expose());
  wire.put_line({});
  bool open = co_await stream.flush();

  Http1Parser& parser = wire.parser();
  parser.start(Http1Parser::Expect::response_to_head);
  Http1Parser::Progress progress = Http1Parser::Progress::incomplete;
  while (open && progress == Http1Parser::Progress::incomplete) {
    open = co_await stream.fill_to(1);
    progress = parser.read_head(stream.input());
  }
  Refusal refusal;
  if (progress != Http1Parser::Progress::complete) {
    refusal = {Reason::upstream_proxy_failed, "the company proxy did not answer in HTTP"};
  } else if (parser.head().status / 100 != 2) {
    refusal = proxy_refusal(parser.head().status);
  }
  co_return refusal;
}

}  // namespace outgate
