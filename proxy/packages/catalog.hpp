#pragma once

#include <memory>
#include <set>
#include <string>

#include "base/lru_cache.hpp"
#include "base/secret.hpp"
#include "net/event.hpp"
#include "proxy/packages/misses.hpp"

namespace outgate {

// What a registry said of one package's files.
struct Listing {
  Url url;  // Which theirs are relative to.
  std::vector<ListedFile> files;
  std::string settings;
  Instant read_at;
  bool has_dates = false;  // They were asked for.

  const ListedFile* find(std::string_view file) const;
};
using ListingPtr = std::shared_ptr<const Listing>;

// What one session has learnt from registries. The tables are bounded; a listing that drops out is fetched
// again.
class Catalog : NonMovable {
 public:
  // How a registry wants to be asked for a token. It wants none if there is no realm.
  struct Challenge {
    std::optional<Url> realm;
    std::string service;
  };
  struct Token {
    Secret text;
    Instant expires;
  };

  ListingPtr find_listing(const Download& download, const std::string& name);
  // Where a package has no one listing, each adds to what is known.
  ListingPtr add_listing(const Download& download, Listing listing);

  Misses misses;
  LruCache<uint64_t> sizes{kKept};  // Of large files, by URL.
  LruCache<Challenge> challenges{64};
  LruCache<Token> tokens{256};
  std::set<std::string> being_fetched;  // The listings that Outgate itself is asking for.
  size_t transfers = 0;                 // Of any listing.
  Event fetched;                        // When either has shrunk.
  // Large listings are parsed one at a time, since that takes several times their size.
  bool is_parsing = false;
  Event parsed;

 private:
  struct Weighed {
    ListingPtr listing;
    size_t bytes;
  };
  static constexpr size_t kKept = 4096;

  LruCache<Weighed> listings_{SIZE_MAX};
  size_t listed_bytes_ = 0;
};

}  // namespace outgate
