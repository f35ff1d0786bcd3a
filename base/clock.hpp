#pragma once

#include <chrono>

namespace outgate {

// Waits and ages use the steady clock, so a jump of the wall clock ends no connection.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using WallTime = std::chrono::system_clock::time_point;

inline Instant steady_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }

}  // namespace outgate
