// The bodies of the control API's requests, checked. Each reader throws an Error that names the cause.
#pragma once

#include <optional>

#include "base/json.hpp"
#include "certs/authority.hpp"
#include "policy/load/assemble.hpp"
#include "session/vault.hpp"

namespace outgate {

struct UpdateRequest {
  PolicyPtr policy;
  Secrets secrets;
  std::shared_ptr<const PolicyInputs> inputs;  // From which it can be made again, with more rules.
};

struct AnswerRequest {
  bool allows = false;
  bool is_for_session = false;
};

// What the daemon itself needs of a request for a session.
struct CreateRequest {
  std::string for_worker;  // The body, less the CA.
  std::string name;
  std::string labels = "{}";  // As JSON.
  std::string command, folder;
  std::string audit;
  std::optional<Duration> ttl;
  std::string listen;
  std::optional<Authority> authority;
};

struct AttachRequest {
  std::optional<uint64_t> pid;
  std::string netns;
  std::string guest;
};

CreateRequest read_create_request(std::string_view body);
// The rest of the same body.
UpdateRequest read_first_policy(std::string_view body);
// The policy itself; or an object with `policy`, and the secrets of credentials that come with it.
UpdateRequest read_update_request(std::string_view body);
// The policy of `inputs`, with the rules in the body added.
UpdateRequest read_rules_request(std::string_view body, PolicyInputs inputs);
AnswerRequest read_answer_request(std::string_view body);
AttachRequest read_attach_request(std::string_view body);
// As in `secrets`, or as plain text.
SecretValue read_secret_request(std::string_view body);
// What that reads.
std::string secret_json(const SecretValue& value);

// The `resolved` of a request, with which the command line sends all that it has read on the host.
std::string resolved_json(const PolicyInputs& inputs);

}  // namespace outgate
