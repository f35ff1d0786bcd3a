#pragma once

#include "sandbox/helper.hpp"

namespace outgate {

// A helper process that makes sockets in a sandbox's network namespace. A socket belongs to the namespace of
// the process that makes it, and without root Outgate could not enter that one and come back.
class SocketMaker {
 public:
  // `member` is any socket of that namespace. Call it before any thread exists. Throws an Error.
  explicit SocketMaker(int member);

  // A non-blocking TCP socket; none if that fails.
  Fd open(int family);

 private:
  Helper helper_;
};

}  // namespace outgate
