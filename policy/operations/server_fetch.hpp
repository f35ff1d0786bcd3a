// The things that a `service` rule's `server_fetch` can let a provider do, one bit each.
#pragma once

#include <string>
#include <string_view>

namespace outgate {

class Node;

enum Fetch : unsigned {
  kWebSearch = 1,
  kWebFetch = 2,
  kMcp = 4,
  kCodeExecution = 8,
  kUrls = 16,
  kOtherFetch = 32,  // Only `true` opens it.
};

// The bits that the key's value opens. Throws an Error.
unsigned read_server_fetch(const Node& node);

// Which of them a tool's type, a folded key or a model's name stands for.
Fetch fetch_of(std::string_view name);

// What to write for `server_fetch` so that it opens those.
std::string server_fetch_text(unsigned bits);

}  // namespace outgate
