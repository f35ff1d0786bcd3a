// Reading listings: those that the sandbox asks for, and those that Outgate needs to judge a file.
#pragma once

#include "proxy/packages/registry_call.hpp"

namespace outgate {

// One listing, fetched whole, read, and noted in the catalog.
class ListingFetch : NonMovable {
 public:
  ListingFetch(Context& context, const Policy& policy, const Download& download);
  ~ListingFetch();

  // Afterwards the call's crossing has a refusal, or `head` has the registry's.
  Task<> run(RegistryCall& call, Crossing& crossing, Client* waiting);
  // What the client gets. `head` is changed to fit.
  std::string_view body_for(const Request& asked);

  Response head;
  ListingPtr listing;  // Null unless the registry gave one.

 private:
  Task<Listed> read(std::shared_ptr<Document> document, Refusal& refusal);

  Context& context_;
  const Policy& policy_;
  const Download& download_;
  HeldBytes text_;
  HeldBytes encoded_;
  bool is_changed_ = false;
};

struct FoundListing {
  ListingPtr listing;
  int status = 0;  // The registry's, if it was asked.
  Refusal refusal;
};

// Fetches the listing of `name` from the download's registry, as a lookup of Outgate's own. Callers that want
// the same one share a fetch.
Task<FoundListing> fetch_listing(Context& context, const Policy& policy, const Download& download,
                                 std::string name);

}  // namespace outgate
