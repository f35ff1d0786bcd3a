// Who may act: the last step of a verdict.
#pragma once

#include "policy/evaluate/evaluate.hpp"

namespace outgate {

// Keeps the verdict's rules whose `as` admits every credential of the caller. If none does, it leaves them,
// and sets the refusal; and also what is needed, if a verifier could still change that.
void keep_admitting(Decision& decision, const Policy& policy, const Destination& destination,
                    const Request& request, const Principals& who);

}  // namespace outgate
