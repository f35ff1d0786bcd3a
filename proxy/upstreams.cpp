#include "proxy/upstreams.hpp"

#include "base/bytes.hpp"
#include "proxy/http1_origin.hpp"

namespace outgate {
namespace {

std::string key_of(const Permit& permit) {
  const Destination& destination = permit.destination();
  std::string key(1, destination.scheme == Scheme::https ? 's' : 'p');
  append_u16(key, destination.port);
  key += destination.host.text();
  if (permit.route().to) key.append(" ").append(permit.route().to->text());
  return key;
}

}  // namespace

Task<Upstreams::Opened> Upstreams::open(const Permit& permit, const Request& request, bool is_retry) {
  std::string key = key_of(permit);
  // Another rule may have opened the link, so its address passes this permit's guard too.
  const auto acceptable = [&](const Address& address) { return dialer_.admits(permit, address); };
  LinkPtr link = is_retry ? nullptr : pool_.take(key, acceptable, !is_idempotent(request.method));

  Opened opened;
  if (!link) {
    Dialled dialled = co_await dialer_.dial(permit);
    opened.failure = std::move(dialled.failure);
    if (opened.failure) co_return std::move(opened);
    link = std::move(dialled.link);
    link->key = std::move(key);
  }
  opened.origin = open_http1_origin(std::move(link), pool_);
  co_return std::move(opened);
}

}  // namespace outgate
