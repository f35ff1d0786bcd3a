#include "proxy/packages/registry_call.hpp"

#include <fmt/chrono.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/buffer.hpp"
#include "proxy/packages/listings.hpp"
#include "proxy/packages/package_reply.hpp"

namespace outgate {
namespace {

using Kind = Package::Kind;

// A file that a listing lacks makes Outgate ask for the listing again, but no more often than this.
constexpr Duration kFreshFor = std::chrono::minutes(1);
// A range is sent upstream only as a choice among blocks of this size, in a file whose size is known.
constexpr uint64_t kBlock = 8 * kMiB;

struct Resolved {
  std::optional<Url> url;
  Refusal refusal;
  bool is_listed = false;
};

Resolved not_listed(const Download& download) {
  return {.refusal = {
              Reason::package_not_allowed,
              fmt::format("the registry's metadata for {} does not list this file", download.package.name)}};
}

Refusal check_age(const Download& download, const ListedFile& file) {
  if (!download.min_age() || (file.published && *file.published <= wall_now() - *download.min_age()))
    return {};
  const std::string what = download.package.name + ' ' + download.package.version;
  const std::string remedy = fmt::format("that is `min_age` in the rule {}", download.rule->location);
  if (!file.published)
    return {Reason::package_too_new, fmt::format("the registry does not say when {} was published", what),
            remedy};
  const time_t time = std::chrono::system_clock::to_time_t(*file.published);
  return {Reason::package_too_new,
          fmt::format("{} is too new, having been published on {:%Y-%m-%d at %H:%M} UTC", what,
                      fmt::gmtime(time)),
          remedy};
}

Resolved resolve_release(const Listing& listing, Download download) {
  const bool is_narrowed = download.min_age() || download.packages->pins;
  const ListedFile* file = download.ecosystem().find_release(listing.files, download.package, is_narrowed);
  if (file == nullptr) return not_listed(download);
  const Refusal refusal = download.packages->check(download.package);
  return {download.registry->url_of(download.package), refusal ? refusal : check_age(download, *file), true};
}

bool has(const Listing& listing, const Download& download) {
  const auto find_release = download.ecosystem().find_release;
  Package copy = download.package;
  return (copy.kind == Kind::release && find_release != nullptr ? find_release(listing.files, copy, false)
                                                                : listing.find(copy.file)) != nullptr;
}

// The URL that leaves is the listing's own, or the grammar's.
Resolved resolve_in(const Listing& listing, const Download& download, const Destination& destination,
                    const Request& asked) {
  const Package& package = download.package;
  if (package.kind == Kind::release && download.ecosystem().find_release != nullptr)
    return resolve_release(listing, download);
  const ListedFile* file = listing.find(package.file);
  if (file == nullptr) return not_listed(download);
  std::optional<Url> url =
      package.kind == Kind::file && !file->url.empty() ? listing.url.resolve(file->url) : std::nullopt;
  if (url) url->target += package.suffix;
  if (url && url->destination != destination) url.reset();
  if (package.path.empty()) {
    if (!url || percent_decode(url->target) != percent_decode(asked.target)) return not_listed(download);
  } else if (!url || !url->target.starts_with(download.registry->base.target) || contains(url->target, "?") ||
             percent_decode(url->target) != percent_decode(asked.target)) {
    url = download.registry->url_of(package);
  }
  return {url, check_age(download, *file), true};
}

Task<Resolved> resolve(Context& context, const Policy& policy, const Download& download,
                       const Destination& destination, const Request& asked) {
  if (download.was_handed_out) {
    const Url url{destination, context.session.issued().plain_spelling(destination, asked.target)};
    co_return Resolved{url, Refusal(), download.was_listed};
  }
  if (!download.must_be_listed()) co_return Resolved{download.registry->url_of(download.package)};

  FoundListing found;
  found.listing = context.catalog.find_listing(download, download.package.name);
  const Listing* known = found.listing.get();
  const bool serves = known != nullptr && (known->has_dates || !download.min_age()) &&
                      (has(*known, download) || steady_now() < known->read_at + kFreshFor);
  if (!serves && download.ecosystem().listing_of != nullptr)
    found = co_await fetch_listing(context, policy, download, download.package.name);
  if (found.listing) co_return resolve_in(*found.listing, download, destination, asked);
  if (found.refusal) co_return Resolved{std::nullopt, found.refusal};
  if (found.status == 404 && download.ecosystem().may_lack_listings)
    co_return Resolved{download.registry->url_of(download.package)};
  if (found.status == 0 || found.status == 404 || found.status == 410) co_return not_listed(download);
  co_return Resolved{std::nullopt,
                     {Reason::upstream_malformed,
                      fmt::format("the registry answered {} when asked for the metadata that lists this file",
                                  found.status)}};
}

void note_head(Context& context, RegistryCall& call, const Download& download, const Response& head) {
  // Some registries answer any name with an empty list or a login page. A listing counts once it has been
  // read.
  const bool is_real = head.status / 100 == 2 && head.framing.length != 0 &&
                       !contains(field_value(head.fields, "Content-Type"), "text/html");
  if (is_real &&
      (download.package.kind != Kind::listing || !field_value(head.fields, "Docker-Content-Digest").empty()))
    call.note_found();
  if (head.status == 200 && head.framing.length > kBlock)
    context.catalog.sizes.put(call.url().text(), *head.framing.length);
  // A web server sends a folder's name on to its list of files.
  const std::optional<Url> next = redirect_of(call.url(), head);
  if (next && (download.package.kind == Kind::listing || !cut(next->target, "?").before.ends_with('/')))
    context.session.issued().add_download(
        *next, {download.registry->key, download.package, !call.may_miss(), download.is_anonymous});
}

void ask_for_blocks(Catalog& catalog, RegistryCall& call, const Request& asked) {
  const uint64_t start = plain_range_start(asked).value_or(0);
  const uint64_t* size = start >= kBlock ? catalog.sizes.find(call.url().text()) : nullptr;
  if (size != nullptr && start < *size)
    call.request().fields.push_back({"Range", fmt::format("bytes={}-", start / kBlock * kBlock)});
}

Task<> pass_listing(Context& context, ListingFetch& fetch, PackageReply& reply, const Request& asked) {
  std::string_view body = fetch.body_for(asked);
  reply.put_head(fetch.head);
  for (bool is_last = false; !is_last;) {
    reply.put(body.substr(0, kReadSize));
    body.remove_prefix(std::min(body.size(), kReadSize));
    is_last = body.empty() || reply.is_complete();
    if (is_last) reply.put_end({});
    const std::optional<bool> sent = co_await with_timeout(context.idle(), reply.flush());
    if (sent == true) continue;
    reply.abort();
    break;
  }
}

}  // namespace

Task<bool> serve_download(Context& context, const Policy& policy, Client& client,
                          const Destination& destination, const Request& asked,
                          std::vector<Download> downloads, Crossing& crossing) {
  // A file host may serve several registries. One that is known to have the package is tried first.
  if (downloads.size() > 1 && downloads.front().must_be_listed()) {
    std::stable_partition(downloads.begin(), downloads.end(), [&](const Download& one) {
      return context.catalog.find_listing(one, one.package.name) != nullptr;
    });
  }
  crossing.package = downloads.front().note();
  const Download* download = nullptr;
  Resolved resolved;
  for (const Download& candidate : downloads) {
    Resolved tried = co_await resolve(context, policy, candidate, destination, asked);
    if (!tried.refusal || !resolved.is_listed) resolved = std::move(tried);
    if (resolved.refusal) continue;
    download = &candidate;
    break;
  }
  crossing.refusal = resolved.refusal;
  // A reply to HEAD has no room for the reason. A client that is about to push goes on to a request that has.
  crossing.refusal.looks_absent =
      asked.method == "HEAD" && resolved.refusal.reason == Reason::package_not_allowed;
  if (download == nullptr) co_return false;

  RegistryCall call(context, policy, *download, *resolved.url, asked, crossing);
  for (const Download& other : downloads) call.add_rule(other.rule);
  if (resolved.is_listed) call.count_as_no_miss();
  PackageReply reply(client, asked);
  reply.on_head = [&](const Response& head) { note_head(context, call, *download, head); };
  if (download->package.kind == Kind::listing && asked.method == "GET") {
    ListingFetch fetch(context, policy, *download);
    co_await fetch.run(call, crossing, &client);
    if (!crossing.refusal) co_await pass_listing(context, fetch, reply, asked);
  } else {
    ask_for_blocks(context.catalog, call, asked);
    co_await call.relay_to(reply);
    if (reply.is_complete() && call.permit()->outcome().result == Result::cancelled)
      call.permit()->end(Result::complete, {});
  }
  co_return call.permit() != nullptr&& call.permit()->outcome().sent > 0;
}

}  // namespace outgate
