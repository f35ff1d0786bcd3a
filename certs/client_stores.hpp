// The stores of trusted roots that are no PEM files.
#pragma once

#include <array>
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

inline constexpr std::array kNssFiles = {"cert9.db", "key4.db"};

// Adds a CA to the database in `folder`. If that has a password or is damaged, a new one replaces it.
void add_to_nss_database(const std::filesystem::path& folder, std::string_view ca_pem);

}  // namespace outgate
