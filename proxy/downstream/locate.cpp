#include "proxy/downstream/downstream.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "http/hop_fields.hpp"

namespace outgate {
namespace {

Refusal malformed(std::string detail) { return {Reason::malformed_request, std::move(detail)}; }

Refusal mismatch(std::string_view where, std::string_view name) {
  return {Reason::host_mismatch,
          fmt::format("its {} names {}, which is not where the connection goes", where, name)};
}

Refusal check_request_line(const Request& request) {
  if (!is_one_of(request.method, known_methods()))
    return {Reason::request_not_allowed, "Outgate does not carry this method"};
  if (request.target.size() > kMaxTargetLength)
    return {Reason::limit_exceeded, "its target is longer than 16 KiB"};
  const auto is_permitted = [](char c) { return is_visible(c) && c != '#'; };
  if (!request.target.starts_with('/') || !std::ranges::all_of(request.target, is_permitted)) {
    return malformed(
        "its target is not a path or an http(s) URL in visible ASCII, or has a fragment or user name");
  }
  return {};
}

Refusal check_host_header(std::string_view value, const Destination& destination) {
  if (value.empty() || value == destination.host.text()) return {};
  const std::optional<HostAndPort> parts =
      split_port(value.substr(0, value.size() - (value.ends_with(':') ? 1 : 0)));
  const std::optional<HostName> host = parts ? HostName::parse(parts->host) : std::nullopt;
  if (!host) return malformed("its Host header is not a host");
  // Some clients leave the port out whatever it is. The header is written afresh anyway.
  if (*host == destination.host && parts->port.value_or(destination.port) == destination.port) return {};
  return mismatch("Host header", lower(value));
}

Refusal check_names(const ConnectionInfo& info, const ParsedRequest& parsed, const Destination& destination) {
  if (info.server_name && *info.server_name != destination.host) {
    return mismatch("TLS server name", info.server_name->text());
  }
  if (parsed.url && *parsed.url != destination) {
    return mismatch("URL",
                    (parsed.url->scheme == Scheme::http ? "http://" : "https://") + parsed.url->authority());
  }
  return check_host_header(parsed.request.authority, destination);
}

}  // namespace

RequestTarget locate(const ConnectionInfo& info, const ParsedRequest& parsed) {
  RequestTarget found{info.destination ? info.destination : parsed.url, parsed.fault};
  if (!found.fault) found.fault = check_request_line(parsed.request);
  if (found.fault) return found;
  found.fault = found.destination ? check_names(info, parsed, *found.destination)
                                  : malformed("it is aimed at the proxy itself; send a full URL, or CONNECT");
  return found;
}

RequestTarget locate_connect(const ParsedRequest& parsed) {
  const Request& request = parsed.request;
  RequestTarget found{Destination::parse(Scheme::opaque, request.target), parsed.fault};
  if (found.fault) return found;
  if (!found.destination || request.framing.has_body) {
    found.fault = malformed("CONNECT takes HOST:PORT, and no body");
  } else {
    found.fault = check_host_header(request.authority, *found.destination);
  }
  return found;
}

}  // namespace outgate
