// The little of the DNS wire format (RFC 1035) that the stub needs: one question in, at most one answer out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/address.hpp"

namespace outgate {

inline constexpr uint16_t kTypeA = 1;
inline constexpr uint16_t kTypeAaaa = 28;
inline constexpr uint16_t kClassInternet = 1;

enum class ResponseCode : uint8_t { no_error = 0, format_error = 1, no_such_name = 3, not_implemented = 4 };

struct DnsQuery {
  enum class Form { question, malformed, other_operation, not_a_query };
  Form form = Form::not_a_query;
  uint16_t id = 0;
  uint16_t flags = 0;
  // Lower case, with no trailing dot. A byte that cannot stand in a host name is written `\DDD`, so that a
  // dot inside a label cannot pass for a boundary.
  std::string name;
  uint16_t type = 0;
  uint16_t klass = 0;
  std::string question;  // As it came, for the reply: clients check its letter case.
};

DnsQuery parse_dns_query(std::string_view message);
std::string make_dns_reply(const DnsQuery& query, ResponseCode code,
                           const std::optional<Address>& answer = {});
std::string dns_type_name(uint16_t type);

}  // namespace outgate
