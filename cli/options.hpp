// The command line's options as they were typed, and how they become checked values.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "certs/authority.hpp"
#include "identity/sources.hpp"
#include "policy/load/assemble.hpp"
#include "policy/packages/ecosystem.hpp"
#include "service/audit_options.hpp"
#include "service/live_session.hpp"

namespace outgate {

struct PolicyOptions {
  std::vector<std::string> files;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> providers;
  bool observes = false;
  std::vector<std::string> forwards;
  std::optional<std::string> unlisted;
  std::vector<std::string> profiles;
  std::vector<std::string> hidden, read_only, writable;
  std::vector<std::string> ask;

  bool is_empty() const {
    return files.empty() && profiles.empty() && allow.empty() && deny.empty() && providers.empty() &&
           !observes && forwards.empty() && !unlisted && ask.empty();
  }
};

struct UpstreamOptions {
  std::optional<std::string> resolver;
  std::optional<std::string> proxy;
  std::vector<std::string> ca_files;
  std::vector<std::string> permitted;
  std::optional<std::string> synthetic_range;

  bool is_empty() const {
    return !resolver && !proxy && ca_files.empty() && permitted.empty() && !synthetic_range;
  }
};

struct CaOptions {
  std::optional<std::string> certificate;
  std::optional<std::string> key;
};

struct SessionOptions {
  PolicyOptions policy;
  UpstreamOptions upstream;
  CaOptions ca;
  std::optional<std::string> name;
  std::optional<std::string> audit;
  std::optional<std::string> control;
  bool has_no_control = false;
  AuditOptions proofs;
  std::string command, folder;  // Of a `run`.
};

// For a runtime to pass into its sandbox.
struct RuntimeFiles {
  std::optional<std::string> variables;
  std::optional<std::string> bundle;
};

struct LoadedPolicy {
  PolicyInputs inputs;
  PolicyPtr policy;
  std::vector<std::string> paths;  // By which its files were reached.
};

// Reads each policy file once, however it is reached.
class PolicyReader {
 public:
  // `named_in` is the policy that includes it, if any. Throws an Error.
  PolicyFile read(const std::string& named_in, const std::string& path);

  std::vector<std::string> paths;

 private:
  std::vector<PolicyFile> seen_;
};

// These throw an Error that names the file and line, or the flag.
LoadedPolicy load_policy(const PolicyOptions& options);
// The same for a text that is to take that file's place.
PolicyPtr load_policy_text(const std::string& text, const std::string& file);
std::string session_name(const SessionOptions& options);
// The certificate and the key.
std::optional<std::pair<Authority::Pem, Authority::Pem>> read_ca(const CaOptions& options);
Authority make_authority(const CaOptions& options);
// From the flag, or else from Outgate's own variables.
CompanyProxies load_company_proxies(const std::optional<std::string>& flag);
RuntimeConfig load_runtime_config(const UpstreamOptions& options, const std::string& host_roots);

// One line for each part of Outgate's protection that these give up, and each registry that the host chose.
std::vector<std::string> describe_what_is_given_up(const Policy& policy, const CompanyProxies& proxies);

// For a sandbox whose files are its runtime's: a line for each profile whose `files` and `environment` are
// passed over. Throws an Error if the user's own policy has those.
std::vector<std::string> skip_sandbox_keys(const Policy& policy);

// What is given up, after a warning for each part of the policy that is probably a mistake.
std::vector<std::string> notes_at_start(const Policy& policy, const CompanyProxies& proxies);

// The registries that this host's own client of npm, apt or conda uses, by its user's and system's
// configuration. A workspace's is never read, since a sandbox may have written it. Throws an Error.
std::vector<std::string> host_registries(const Ecosystem& ecosystem);

// Whether there is a client to ask.
bool has_own_client(std::string_view ecosystem);

}  // namespace outgate
