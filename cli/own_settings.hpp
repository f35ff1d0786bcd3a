#pragma once

#include <string>
#include <vector>

namespace outgate {

// Drops or respells the variables that would change what a client writes, where the user's own settings
// already lead it to the right registry. A sandbox may have written those files, but they cannot choose
// another registry.
void yield_to_own_settings(std::vector<std::string>& variables);

}  // namespace outgate
