#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "policy/policy.hpp"

namespace outgate {

struct PolicyFile {
  std::string name;  // One file has one name, however it was reached.
  std::string text;
};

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
  std::map<std::string, std::string> lockfiles;  // By the path in the policy; in a further file, `FILE:PATH`.
  std::map<std::string, PolicyFile> files;       // By `FILE:PATH`, where FILE is the one that includes it.
  std::map<std::string, uint64_t> choices;       // For a credential that lists several: the one to take.
  // Whether someone reads the secrets' sources. If not, the policy may name none.
  bool has_sources = true;
  std::vector<std::string> forwards;
  std::string unlisted;
  std::vector<std::string> includes;  // Further policies and `profile:NAME`, from the command line.
  std::vector<std::string> hidden, read_only, writable;
  std::vector<std::string> ask;
};

// Each throws an Error if it cannot answer. `named_in` is a policy's file, or empty for the command line.
struct HostFacts {
  std::function<std::vector<std::string>(const Ecosystem&)> registries;
  std::function<std::string(const std::string& named_in, const std::string& path)> lockfile;
  std::function<PolicyFile(const std::string& named_in, const std::string& path)> policy;
  // Whether its source has something to give.
  std::function<bool(const CredentialSpec&)> has_secret;
};

}  // namespace outgate
