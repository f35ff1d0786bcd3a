// What Outgate takes from itself before it reads a sandbox's first byte, so that a fault in a parser is worth
// less.
#pragma once

namespace outgate {

enum class Files { read_only, writable };

// From here on no thread of this process can run a program, start or trace a process, gain privileges, make
// memory executable, or touch mounts and namespaces. What it has open already stays as it is. Whatever needs
// more is done by a Helper that was started before. Throws an Error.
void confine_process(Files files);

}  // namespace outgate
