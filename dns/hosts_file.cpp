#include "dns/hosts_file.hpp"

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

}  // namespace outgate
