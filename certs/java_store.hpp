#pragma once

#include <string>
#include <string_view>

namespace outgate {

// The password that Java's own trust store has. It only guards against damage.
inline constexpr std::string_view kJavaStorePassword = "changeit";

// The certificates of a PEM bundle as a JKS file, which every JVM reads, and which needs no JVM to write.
std::string make_java_store(std::string_view pem);

}  // namespace outgate
