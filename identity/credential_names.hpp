// The names under which servers commonly take a credential.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/http.hpp"
#include "policy/policy.hpp"

namespace outgate {

enum class RequestPart { field, query, body };

inline constexpr auto kCredentialHeaders = std::to_array<std::string_view>(
    {"X-Api-Key", "Api-Key", "Apikey", "X-Api-Token", "X-Auth-Token", "X-Auth-Key", "X-Access-Token",
     "Private-Token", "Job-Token", "Deploy-Token", "X-Goog-Api-Key", "X-Amz-Security-Token",
     "X-JFrog-Art-Api", "X-Vault-Token", "X-Functions-Key", "Ocp-Apim-Subscription-Key", "DD-Api-Key",
     "X-NuGet-ApiKey"});

inline constexpr auto kCredentialParameters = std::to_array<std::string_view>(
    {"access_token", "oauth_token", "auth_token", "private_token", "job_token", "api_key", "api-key",
     "apikey", "x-amz-credential", "x-amz-signature", "x-goog-credential", "x-goog-signature",
     "awsaccesskeyid", "googleaccessid"});

using Providers = std::span<const Provider* const>;

// The providers whose own names count at this destination.
std::vector<const Provider*> providers_at(const Policy& policy, const Destination& destination);

// Whether any of the providers has the name in that list, in any letter case.
bool lists(Providers providers, std::string Provider::*list, std::string_view name);

bool is_credential_header(std::string_view name, Providers providers);

}  // namespace outgate
