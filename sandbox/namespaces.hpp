#pragma once

#include <string>

namespace outgate {

// Moves this process into a new user namespace, and into the others named by `flags` (CLONE_NEW…), under the
// same user and group ids. Root keeps every id, so that chown and setuid go on working. Throws an Error.
void enter_user_namespace(int flags);

// If this machine restricts user namespaces, a sentence that says how, and what to do. Otherwise empty.
std::string namespace_restriction();

}  // namespace outgate
