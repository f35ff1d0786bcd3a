#include "session/issued.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr Duration kRedirectLifetime = std::chrono::hours(1);

// A scope is a host, or a dot and a domain.
std::string cookie_key(std::string_view scope, std::string_view pair) {
  const Halves halves = cut(pair, "=");
  return sha256_hex(fmt::format("{} {}={}", scope, trim(halves.before), trim(halves.after)));
}

std::string redirect_key(const Destination& destination, std::string_view method, const std::string& target) {
  return sha256_hex(fmt::format("{} {}", method, Url{destination, normal_target(target)}.text()));
}

// These choose a server or pass a bot check, and name no account.
bool is_for_routing(std::string_view name) {
  constexpr std::string_view kStarts =
      "AWSALB AWSELB GCLB GCILB ARRAffinity ApplicationGatewayAffinity ASLBSA BIGipServer INGRESSCOOKIE "
      "SERVERID "
      "ROUTEID __cflb __cf_bm _cfuvid";
  return std::ranges::any_of(split(kStarts, " "),
                             [&](std::string_view start) { return name.starts_with(start); }) &&
         !name.starts_with("AWSELBAuth") && !name.starts_with("AWSALBAuth");
}

// RFC 6265, 5.3. Empty if the host may not set a cookie for the domain that it names.
std::string cookie_scope(const HostName& from, std::span<const std::string_view> attributes) {
  std::string domain;
  for (const std::string_view attribute : attributes) {
    const Halves halves = cut(attribute, "=");
    if (equals_ignoring_case(trim(halves.before), "Domain")) domain = lower(trim(halves.after, " ."));
  }
  if (domain.empty() || (domain == from.text() && (from.address() || is_public_suffix(domain))))
    return from.text();
  const bool is_its_own =
      !from.address() && ('.' + from.text()).ends_with('.' + domain) && !is_public_suffix(domain);
  return is_its_own ? '.' + domain : "";
}

}  // namespace

void Issued::add_cookie(const HostName& from, const Request& asked, std::string_view set_cookie,
                        const Owners& owners) {
  const std::vector<std::string_view> parts = split(set_cookie, ";");
  const std::string scope = cookie_scope(from, std::span(parts).subspan(1));
  if (scope.empty()) return;
  const std::string key = cookie_key(scope, parts.front());
  bool may_be_login = asked.framing.has_body || !asked.query().empty();
  // A server can also give one login's cookie in exchange for another.
  const std::string sent = all_values(asked.fields, "Cookie");
  for (const std::string_view pair : split_words(sent, ";")) {
    const Cookie* earlier = find_cookie(from, pair);
    may_be_login = may_be_login || earlier == nullptr || earlier->writes == Cookie::Writes::none;
  }
  Cookie::Writes writes = may_be_login ? Cookie::Writes::none : Cookie::Writes::anonymous;
  // Many servers set a cookie again with each reply, and that says nothing of how it was earned.
  if (const Cookie* known = cookies_.find(key)) writes = known->writes;
  cookies_.put(key, {owners, is_for_routing(trim(parts.front())) ? Cookie::Writes::all : writes});
}

const Issued::Cookie* Issued::find_cookie(const HostName& host, std::string_view pair) {
  if (cookies_.size() == 0) return nullptr;
  const Cookie* found = cookies_.find(cookie_key(host.text(), pair));
  for (std::string_view domain = host.text(); found == nullptr && contains(domain, ".");
       domain = cut(domain, ".").after) {
    found = cookies_.find(cookie_key('.' + std::string(domain), pair));
  }
  return found;
}

void Issued::add_redirect(const HostName& from, const Url& to, Redirect redirect) {
  redirect.expires = steady_now() + kRedirectLifetime;
  const std::string key = redirect_key(to.destination, redirect.method, to.target);
  redirects_.put(key, std::move(redirect));
  spellings_.put(sha256_hex(to.text()), true);
  note_referrer(from, to.destination.host);
}

std::string Issued::plain_spelling(const Destination& destination, const std::string& target) {
  return spellings_.find(sha256_hex(Url{destination, target}.text())) != nullptr ? target
                                                                                 : normal_target(target);
}

void Issued::note_referrer(const HostName& from, const HostName& to) {
  if (to != from) referrers_.put(to.text(), from.text());
}

const Issued::Redirect* Issued::find_redirect(const Destination& destination, const Request& request) {
  const Redirect* found =
      redirects_.size() == 0
          ? nullptr
          : redirects_.find(
                redirect_key(destination, request.method == "HEAD" ? "GET" : request.method, request.target));
  return found != nullptr && steady_now() < found->expires ? found : nullptr;
}

void Issued::add_download(const Url& to, PackageRedirect download) {
  downloads_.put(redirect_key(to.destination, "", to.target), std::move(download));
  spellings_.put(sha256_hex(to.text()), true);
}

void Issued::add_listed(const Url& at, PackageRedirect download) {
  listed_.put(redirect_key(at.destination, "", at.target), std::move(download));
  spellings_.put(sha256_hex(at.text()), true);
}

std::optional<PackageRedirect> Issued::find_download(const Destination& destination,
                                                     const std::string& target) {
  if (downloads_.size() == 0 && listed_.size() == 0) return std::nullopt;
  const std::string key = redirect_key(destination, "", target);
  const PackageRedirect* found = downloads_.find(key);
  if (found == nullptr) found = listed_.find(key);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

void Issued::add_signature(const Url& url, std::string_view text, const Owners& owners) {
  signatures_.put(redirect_key(url.destination, text, std::string(cut(url.target, "?").before)), owners);
}

const Issued::Owners* Issued::find_signature(const Destination& destination, const Request& request,
                                             std::string_view text) {
  if (signatures_.size() == 0) return nullptr;
  return signatures_.find(redirect_key(destination, text, std::string(request.path())));
}

void Issued::add_id(std::string_view id) { ids_.put(sha256_hex(id), true); }

bool Issued::was_given(std::string_view id) { return ids_.find(sha256_hex(id)) != nullptr; }

void Issued::add_token(std::string_view token, std::vector<HostPattern> hosts, const Owners& owners) {
  tokens_.put(sha256_hex(token), {owners, std::move(hosts)});
}

const Issued::Owners* Issued::find_token(const Destination& destination, std::string_view token) {
  const Token* found = tokens_.size() == 0 ? nullptr : tokens_.find(sha256_hex(token));
  const auto matches = [&](const HostPattern& host) { return host.matches(destination); };
  return found != nullptr && std::ranges::any_of(found->hosts, matches) ? &found->owners : nullptr;
}

}  // namespace outgate
