#include "proxy/packages/catalog.hpp"

#include "base/file.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxListedBytes = 64 * kMiB;
constexpr size_t kMaxGathered = 16384;

}  // namespace

const ListedFile* Listing::find(std::string_view file) const {
  const auto found = std::ranges::find(files, file, &ListedFile::file);
  return found == files.end() ? nullptr : &*found;
}

ListingPtr Catalog::find_listing(const Download& download, const std::string& name) {
  const Weighed* found = listings_.find(download.registry->key + name);
  return found != nullptr ? found->listing : nullptr;
}

ListingPtr Catalog::add_listing(const Download& download, Listing listing) {
  const std::string key = download.registry->key + download.package.name;
  if (const Weighed* old = listings_.find(key)) {
    listed_bytes_ -= old->bytes;
    const std::vector<ListedFile>& earlier = old->listing->files;
    if (download.ecosystem().listing_of == nullptr)
      std::copy_n(earlier.begin(), std::min(earlier.size(), kMaxGathered), std::back_inserter(listing.files));
  }
  size_t bytes = kKiB + listing.settings.size() + listing.url.target.size();
  for (const ListedFile& file : listing.files) bytes += sizeof file + file.file.size() + file.url.size();
  ListingPtr added = listings_.put(key, {std::make_shared<const Listing>(std::move(listing)), bytes}).listing;
  for (listed_bytes_ += bytes; listed_bytes_ > kMaxListedBytes && listings_.size() > 1;)
    listed_bytes_ -= listings_.take_oldest().bytes;
  return added;
}

}  // namespace outgate
