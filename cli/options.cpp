#include "cli/options.hpp"

#include "certs/roots.hpp"
#include "policy/load.hpp"
#include "proxy/dialer.hpp"

namespace outgate {
namespace {

constexpr size_t kLargestPolicy = 4 * kMiB;
constexpr size_t kLargestHostsFile = 64 * kMiB;
constexpr uint16_t kDnsPort = 53;

}  // namespace

PolicyPtr load_policy(const PolicyOptions& options) {
  PolicyDraft draft =
      options.file ? read_policy(read_file(*options.file, kLargestPolicy), *options.file) : PolicyDraft();
  for (const std::string& rule : options.allow) draft.add_flag(Effect::allow, rule);
  for (const std::string& rule : options.deny) draft.add_flag(Effect::deny, rule);
  return std::make_shared<const Policy>(std::move(draft));
}

UpstreamSettings load_upstream_settings(const UpstreamOptions& options, const std::string& host_roots) {
  UpstreamSettings settings;
  settings.resolver.hosts =
      parse_hosts_file(read_file_if_present("/etc/hosts", kLargestHostsFile).value_or(""));
  settings.resolver.search_suffixes =
      find_search_suffixes(read_file_if_present("/etc/resolv.conf", kMiB).value_or(""));
  if (options.resolver) {
    settings.resolver.server = Endpoint::parse(*options.resolver, kDnsPort);
    if (!settings.resolver.server)
      fail("--resolver: `{}` is not ADDRESS or ADDRESS:PORT; give it by number", *options.resolver);
  }
  for (const std::string& text : options.permitted) {
    const std::optional<Cidr> range = Cidr::parse(text);
    if (!range) fail("--allow-address: `{}` is not an address range; write one such as 10.20.0.0/16", text);
    settings.permitted.push_back(*range);
  }
  std::string roots = host_roots;
  for (const std::string& path : options.ca_files)
    roots += for_flag("--upstream-ca", [&] { return read_extra_roots(path); });
  settings.roots = std::make_shared<TrustStore>(std::move(roots));
  return settings;
}

}  // namespace outgate
