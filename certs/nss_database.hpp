// Chromium, Electron and other NSS programs read no bundle, only a database in the home folder. Outgate
// writes that with the machine's own NSS library, which is there whenever they are, and so is loaded only if
// it is there.
#pragma once

#include <filesystem>
#include <string_view>

namespace outgate {

bool has_nss();

// Adds a CA to the database in `folder`, or to a new one. False if it cannot, as when the database has a
// password.
bool add_to_nss_database(const std::filesystem::path& folder, std::string_view ca_pem);

}  // namespace outgate
