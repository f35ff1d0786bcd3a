// What Outgate takes from itself before it reads a sandbox's first byte, so that a fault in a parser is worth
// less.
#pragma once

#include <optional>
#include <string>

namespace outgate {

// With `none`, it also cannot signal another process or make a Unix socket.
enum class Files { none, read_only, writable };

// From here on no thread of this process can run a program, start or trace a process, gain privileges, make
// memory executable, or touch mounts and namespaces. What it has open already stays as it is. Whatever needs
// more is done by a Helper that was started before. Throws an Error.
void confine_process(Files files);

// Gives up every capability. Root also becomes `user`; or without that `outgate`, or else `nobody`. False if
// it has had to stay root. Throws an Error if it cannot become a user that was named.
bool drop_privileges(const std::optional<std::string>& user);

}  // namespace outgate
