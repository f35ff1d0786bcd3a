// The resolver that a sandbox sees. It answers from the policy and the name table alone. It has no way to ask
// anyone else, so no query can carry anything out.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "dns/message.hpp"
#include "dns/name_table.hpp"
#include "net/job.hpp"
#include "net/stream.hpp"
#include "session/session.hpp"

namespace outgate {

class Stub : NonMovable {
 public:
  Stub(Session& session, NameTable& names, std::span<const std::string> search_suffixes)
      : session_(session), names_(names), search_suffixes_(search_suffixes) {}

  Task<> serve_datagrams(Fd socket);
  Task<> serve_connections(Fd listening);

 private:
  // A reply that waits for its record.
  struct Pending {
    DnsQuery query;
    ResponseCode code = ResponseCode::no_such_name;
    std::optional<Address> answer;
    Journal::Receipt receipt;
  };

  Pending decide(std::string_view message);
  void evaluate(Pending& pending, const std::optional<HostName>& host, Crossing& crossing);
  bool is_routine(const std::string& name);
  std::string reply(const Pending& pending);
  Task<> serve_connection(Fd socket);

  Session& session_;
  NameTable& names_;
  std::span<const std::string> search_suffixes_;
  std::deque<std::string> lately_denied_;
};

}  // namespace outgate
