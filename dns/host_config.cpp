#include "dns/host_config.hpp"

#include <unistd.h>

#include <array>

#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {

std::vector<HostsEntry> parse_hosts_file(std::string_view text) {
  std::vector<HostsEntry> entries;
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> words = split_words(cut(line, "#").before, " \t");
    const std::optional<Address> address = words.empty() ? std::nullopt : Address::parse(words.front());
    if (!address) continue;
    for (const std::string_view word : std::span(words).subspan(1)) {
      if (std::optional<HostName> name = HostName::parse(word))
        entries.push_back({*address, std::move(*name)});
    }
  }
  return entries;
}

std::optional<HostName> machine_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return HostName::parse(name.data());
}

std::vector<std::string> find_search_suffixes(std::string_view resolv_conf) {
  std::string words = environment_value("LOCALDOMAIN");
  if (const std::optional<HostName> own = machine_name())
    words.append(" ").append(cut(own->text(), ".").after);
  for (const std::string_view line : split(resolv_conf, "\n")) {
    if (line.starts_with("search") || line.starts_with("domain")) words.append(" ").append(line.substr(6));
  }
  std::vector<std::string> suffixes;
  for (const std::string_view word : split_words(words, " \t")) {
    if (const std::optional<HostName> suffix = HostName::parse(word)) suffixes.push_back(suffix->text());
  }
  return suffixes;
}

}  // namespace outgate
