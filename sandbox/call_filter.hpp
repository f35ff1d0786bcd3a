#pragma once

#include <seccomp.h>
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "base/error.hpp"
#include "base/handle.hpp"

namespace outgate {

// The kernel reads most arguments as 32 bits, so the upper half must not count here either.
inline scmp_arg_cmp argument_is(unsigned index, uint32_t value) {
  return {index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

// A seccomp filter in the making. Each function throws an Error.
class CallFilter {
 public:
  // `whose` is for messages.
  CallFilter(uint32_t otherwise, std::string_view whose) : filter_(seccomp_init(otherwise)), whose_(whose) {
    require(filter_ ? 0 : -ENOMEM);
  }

  void set(scmp_filter_attr attribute, uint32_t value) {
    require(seccomp_attr_set(filter_.get(), attribute, value));
  }
  void add_architecture(uint32_t architecture) { require(seccomp_arch_add(filter_.get(), architecture)); }
  void add(uint32_t action, int call, std::initializer_list<scmp_arg_cmp> when = {}) {
    require(seccomp_rule_add_array(filter_.get(), action, call, static_cast<unsigned>(when.size()),
                                   when.begin()));
  }
  void load() { require(seccomp_load(filter_.get())); }

 private:
  void require(int result) const {
    if (result < 0) fail("cannot filter {} system calls: {}", whose_, describe_errno(-result));
  }

  Handle<void, seccomp_release> filter_;
  std::string_view whose_;
};

}  // namespace outgate
