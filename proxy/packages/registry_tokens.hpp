// An OCI registry's tokens. Outgate asks for them itself, to pull one repository, and the sandbox never has
// one.
#pragma once

#include "proxy/pipeline/context.hpp"

namespace outgate {

struct RegistryToken {
  Secret text;  // Empty if the registry wants none.
  Refusal refusal;
};

Task<RegistryToken> registry_token(Context& context, const Policy& policy, const Download& download);

}  // namespace outgate
