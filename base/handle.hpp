#pragma once

#include <memory>

namespace outgate {

template <auto Free>
struct FreeWith {
  template <typename T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};

// Owns an object of a C library: `Handle<X509, X509_free>`.
template <typename T, auto Free>
using Handle = std::unique_ptr<T, FreeWith<Free>>;

// A base for objects that others point at, and that therefore must stay where they are.
struct NonMovable {
  NonMovable() = default;
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;
};

}  // namespace outgate
