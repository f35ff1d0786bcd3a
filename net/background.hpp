#pragma once

#include <functional>

#include "net/task.hpp"

namespace outgate {

// Does blocking work on a thread of its own, and ends when that has. Cancelling the task does not stop the
// work, so `work` must own everything that it touches, and must not throw.
Task<> in_background(std::function<void()> work);

}  // namespace outgate
