#include "proxy/packages/listings.hpp"

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "net/job.hpp"

namespace outgate {
namespace {

// Some of npm's pass 100 MB.
constexpr size_t kMaxListingSize = 256 * kMiB;
constexpr size_t kMaxOnTheLoopSize = 256 * kKiB;
constexpr int kMaxRedirects = 3;
constexpr int kMaxWaitsForRoom = 16;
constexpr size_t kMaxOddFiles = 8192;
constexpr std::string_view kWhat = "the registry's metadata";

struct ParsingTurn : NonMovable {
  explicit ParsingTurn(Catalog& owner) : catalog(owner) { catalog.is_parsing = true; }
  ~ParsingTurn() {
    catalog.is_parsing = false;
    catalog.parsed.notify();
  }
  Catalog& catalog;
};

struct FetchingTurn : NonMovable {
  FetchingTurn(Catalog& owner, const std::string& key)
      : catalog(owner), entry(owner.being_fetched.insert(key).first) {}
  ~FetchingTurn() {
    catalog.being_fetched.erase(entry);
    catalog.fetched.notify();
  }
  Catalog& catalog;
  std::set<std::string>::iterator entry;
};

// Notes other hosts, so that their refusal can say who named them; and the URLs that no grammar reads.
void note_urls(Issued& issued, const Download& download, const Document& document, const Listing& listing) {
  size_t odd = 0;
  for (const ListedFile& file : listing.files) {
    const std::optional<Url> url = listing.url.resolve(file.url);
    if (!url) continue;
    issued.note_referrer(listing.url.destination.host, url->destination.host);
    if (document.hides(file.published) || odd == kMaxOddFiles) continue;
    if (std::optional<PackageRedirect> listed = read_listed_url(download, listing.files, file, *url)) {
      issued.add_listed(*url, std::move(*listed));
      ++odd;
    }
  }
}

Task<FoundListing> follow_redirects(Context& context, const Policy& policy, const Download& own) {
  Request asked;
  asked.fields.push_back({"Accept", "install-v1+json"});  // The shortest form of each.
  std::optional<Url> url = own.registry->url_of(own.package);
  FoundListing found;
  for (int redirects = 0; url && redirects <= kMaxRedirects; ++redirects) {
    Crossing crossing{.kind = CrossingKind::lookup};
    const Url next = *url;
    RegistryCall call(context, policy, own, next, asked, crossing);
    ListingFetch fetch(context, policy, own);
    co_await fetch.run(call, crossing, nullptr);
    if (crossing.id == 0) co_await context.gate.refuse(crossing);
    found = {fetch.listing, fetch.head.status, crossing.refusal};
    url = redirect_of(*url, fetch.head);
  }
  co_return found;
}

}  // namespace

ListingFetch::ListingFetch(Context& context, const Policy& policy, const Download& download)
    : context_(context),
      policy_(policy),
      download_(download),
      text_(context.session, kMaxListingSize, kWhat),
      encoded_(context.session, kMaxListingSize, kWhat) {
  ++context_.catalog.transfers;
}

ListingFetch::~ListingFetch() {
  --context_.catalog.transfers;
  context_.catalog.fetched.notify();
}

Task<Listed> ListingFetch::read(std::shared_ptr<Document> document, Refusal& refusal) {
  const auto read_listing = download_.ecosystem().read_listing;
  if (document->text.size() <= kMaxOnTheLoopSize) co_return read_listing(*document);
  while (context_.catalog.is_parsing) co_await context_.catalog.parsed.wait();
  const ParsingTurn turn(context_.catalog);
  MemoryCharge tree(context_.session);
  refusal = tree.add(Json::memory_for(document->text));
  if (refusal) co_return std::nullopt;
  const auto files = std::make_shared<Listed>();
  std::function<void()> work = [files, document, read_listing] {
    try {
      *files = read_listing(*document);
    } catch (const std::bad_alloc&) {
      files->reset();
    }
  };
  co_await in_background(std::move(work));
  co_return std::move(*files);
}

Task<> ListingFetch::run(RegistryCall& call, Crossing& crossing, Client* waiting) {
  const auto document = std::make_shared<Document>();
  document->name = download_.package.name;
  if (download_.ecosystem().has_settings && !document->name.empty()) {
    FoundListing settings;
    settings.listing = context_.catalog.find_listing(download_, "");
    if (!settings.listing) settings = co_await fetch_listing(context_, policy_, download_, "");
    if (!settings.listing) {
      crossing.refusal = settings.refusal
                             ? settings.refusal
                             : Refusal{Reason::upstream_malformed, "the registry has no settings"};
      co_return;
    }
    document->settings = settings.listing->settings;
  }

  head = co_await call.collect(text_, encoded_, waiting);
  if (head.status != 200) co_return;
  document->type = lower(field_value(head.fields, "Content-Type"));
  document->text = std::move(text_.bytes());
  if (download_.min_age()) document->newest = wall_now() - *download_.min_age();
  Refusal refusal{Reason::upstream_malformed,
                  fmt::format("the registry's reply is not {} metadata", download_.ecosystem().name)};
  Refusal too_large;
  Listed files = co_await read(document, too_large);
  if (!files) {
    call.refuse(too_large ? too_large : refusal);
    co_return;
  }
  text_.bytes() = std::move(document->text);
  is_changed_ = document->is_changed;
  if (!files->empty()) call.note_found();
  const bool has_dates = download_.min_age() && field_value(call.request().fields, "Accept") != "text/html";
  if (std::ranges::any_of(*files, [&](const ListedFile& file) {
        return !document->name.empty() && document->hides(file.published);
      }))
    context_.session.note(fmt::format("{}: `min_age` hides versions that are too new or have no date",
                                      download_.rule->location));
  Listing read_now{call.url(), std::move(*files), document->settings, steady_now(), has_dates};
  note_urls(context_.session.issued(), download_, *document, read_now);
  listing = context_.catalog.add_listing(download_, std::move(read_now));
}

std::string_view ListingFetch::body_for(const Request& asked) {
  // What is hidden changes with time, so the registry's validators must not stand for it.
  if (is_changed_ || (listing && download_.min_age())) {
    head.fields = {{"Content-Type", std::string(field_value(head.fields, "Content-Type"))},
                   {"ETag", fmt::format("\"outgate-{}\"", sha256_hex(text_.bytes()).substr(0, 32))}};
  }
  const bool stays_encoded = equals_ignoring_case(field_value(head.fields, "Content-Encoding"), "gzip") &&
                             contains(all_values(asked.fields, "Accept-Encoding"), "gzip") &&
                             field_value(asked.fields, "Range").empty();
  if (!stays_encoded) remove_field(head.fields, "Content-Encoding");
  const std::string_view body = (stays_encoded ? encoded_ : text_).bytes();
  head.framing = {status_has_body(head.status), body.size()};
  return body;
}

Task<FoundListing> fetch_listing(Context& context, const Policy& policy, const Download& download,
                                 std::string name) {
  Download own = download;
  own.package = download.ecosystem().listing_of(name);
  Catalog& catalog = context.catalog;
  const std::string key = own.registry->key + name;
  const ListingPtr old = catalog.find_listing(own, name);
  FoundListing found;
  while (catalog.being_fetched.contains(key)) {
    co_await catalog.fetched.wait();
    found.listing = catalog.find_listing(own, name);
    if (found.listing && found.listing != old && (found.listing->has_dates || !own.min_age()))
      co_return found;
  }
  const FetchingTurn turn(catalog, key);
  for (int waits = 0;; ++waits) {
    found = co_await follow_redirects(context, policy, own);
    if (!found.refusal.lacks_room || catalog.transfers == 0 || waits == kMaxWaitsForRoom) co_return found;
    const size_t others = catalog.transfers;
    const Deadline limit(catalog.fetched, std::chrono::seconds(30));
    while (catalog.transfers >= others && !limit.expired()) co_await catalog.fetched.wait();
  }
}

}  // namespace outgate
