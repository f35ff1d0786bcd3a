// The command line's options as they were typed, and how they become checked values.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "policy/policy.hpp"

namespace outgate {

struct PolicyOptions {
  std::optional<std::string> file;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> providers;
};

struct UpstreamOptions {
  std::optional<std::string> resolver;
  std::optional<std::string> proxy;
  std::vector<std::string> ca_files;
  std::vector<std::string> permitted;
};

// What a relative path in the policy is relative to. A policy that came down a pipe has no folder.
std::filesystem::path policy_folder(const PolicyOptions& options);

// These throw an Error that names the file and line, or the flag.
PolicyPtr load_policy(const PolicyOptions& options);

class CompanyProxies;
// From the flag, or else from Outgate's own variables.
CompanyProxies load_company_proxies(const std::optional<std::string>& flag);
// One line for each part of Outgate's protection that these give up, and each registry that the host chose.
std::vector<std::string> describe_what_is_given_up(const Policy& policy, const CompanyProxies& proxies);

struct UpstreamSettings;
UpstreamSettings load_upstream_settings(const UpstreamOptions& options, const std::string& host_roots);

// Does `work`, and puts the flag's name before an Error that it throws.
template <typename Work>
auto for_flag(std::string_view flag, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", flag, error.what());
  }
}

}  // namespace outgate
