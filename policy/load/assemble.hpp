#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "policy/policy.hpp"

namespace outgate {

// Everything that a policy is made from, so that a daemon can make the same one as the command line did.
struct PolicyInputs {
  std::string text;
  std::string name = "policy";  // Of its file.
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> providers;
  bool observes = false;

  // What only the host can say. Each is kept here once it has been asked for.
  std::map<std::string, std::vector<std::string>> registries;  // By ecosystem.
  std::map<std::string, std::string> lockfiles;                // By the path in the policy.
  // Whether someone reads the secrets' sources. If not, the policy may name none.
  bool has_sources = true;
  std::vector<std::string> forwards;
  std::string unlisted;
};

// Each throws an Error if it cannot answer.
struct HostFacts {
  std::function<std::vector<std::string>(const Ecosystem&)> registries;
  std::function<std::string(const std::string& path)> lockfile;
};

PolicyDraft read_policy(const std::string& text, const std::string& file_name, bool has_sources = true);
// Throws an Error if rules contradict each other or can have no effect.
PolicyPtr make_policy(PolicyDraft draft);

// Throws an Error that names the file and line, or the flag.
PolicyPtr assemble_policy(PolicyInputs& inputs, const HostFacts& host);

}  // namespace outgate
