#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "base/error.hpp"
#include "policy/load/assemble.hpp"

namespace outgate {

using testing::HasSubstr;
using testing::StartsWith;

inline Address address(std::string_view text) { return Address::parse(text).value(); }
inline HostName host(std::string_view text) { return HostName::parse(text).value(); }

inline PolicyPtr policy_of(const std::string& text) { return make_policy(read_policy(text, "p.yaml")); }

// The text of the Error that `work` throws.
template <typename Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace outgate
