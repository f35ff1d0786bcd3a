// The stores of trusted roots that are no PEM files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace outgate {

// The password that Java's own trust store has. It only guards against damage.
inline constexpr std::string_view kJavaStorePassword = "changeit";

// The certificates of a PEM bundle as a JKS file, which every JVM reads, and which needs no JVM to write.
std::string make_java_store(std::string_view pem);

// Chromium, Electron and other NSS programs read no bundle, only a database in the home folder. Outgate
// writes that with the machine's own NSS library, which is there whenever they are, and so is loaded only if
// it is there.
bool has_nss();

// Adds a CA to the database in `folder`, or to a new one. False if it cannot, as when the database has a
// password.
bool add_to_nss_database(const std::filesystem::path& folder, std::string_view ca_pem);

}  // namespace outgate
