#include "dns/message.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr uint16_t kIsResponse = 0x8000;
constexpr uint16_t kOperation = 0x7800;
constexpr uint16_t kAuthoritative = 0x0400;
constexpr uint16_t kRecursionDesired = 0x0100;
constexpr uint16_t kRecursionAvailable = 0x0080;
constexpr uint16_t kPointerToQuestion = 0xc00c;
constexpr uint16_t kSecondsToLive = 300;

// False for a name that is too long or compressed. A question has nothing before it to point at.
bool read_name(ByteReader& reader, std::string& name) {
  size_t length = 1;
  for (std::string_view label = reader.counted(1); !label.empty(); label = reader.counted(1)) {
    length += label.size() + 1;
    if (label.size() > 63 || length > 255) return false;
    if (!name.empty()) name += '.';
    for (const char c : label) {
      if (is_alphanumeric(c) || c == '-' || c == '_') {
        name += to_lower(c);
      } else {
        name += fmt::format("\\{:03}", static_cast<unsigned char>(c));
      }
    }
  }
  return true;
}

}  // namespace

DnsQuery parse_dns_query(std::string_view message) {
  ByteReader reader(message);
  DnsQuery query;
  query.id = reader.u16();
  query.flags = reader.u16();
  const uint16_t questions = reader.u16();
  reader.bytes(6);
  if (!reader.ok() || (query.flags & kIsResponse) != 0) return query;

  query.form = (query.flags & kOperation) != 0 ? DnsQuery::Form::other_operation : DnsQuery::Form::malformed;
  const std::string_view start = reader.rest();
  std::string name;
  if (query.form != DnsQuery::Form::malformed || questions != 1 || !read_name(reader, name)) return query;
  query.type = reader.u16();
  query.klass = reader.u16();
  if (!reader.ok()) return query;

  query.form = DnsQuery::Form::question;
  query.name = name.empty() ? "." : std::move(name);
  query.question = start.substr(0, start.size() - reader.rest().size());
  return query;
}

std::string make_dns_reply(const DnsQuery& query, ResponseCode code, const std::optional<Address>& answer) {
  std::string reply;
  append_u16(reply, query.id);
  append_u16(reply, kIsResponse | kAuthoritative | kRecursionAvailable |
                        (query.flags & (kOperation | kRecursionDesired)) | static_cast<uint8_t>(code));
  append_u16(reply, query.question.empty() ? 0 : 1);
  append_u16(reply, answer ? 1 : 0);
  reply.append(4, '\0').append(query.question);
  if (answer) {
    append_u16(reply, kPointerToQuestion);
    append_u16(reply, query.type);
    append_u16(reply, kClassInternet);
    append_u16(reply, 0);
    append_u16(reply, kSecondsToLive);
    append_u16(reply, answer->bytes().size());
    reply += answer->bytes();
  }
  return reply;
}

std::string dns_type_name(uint16_t type) {
  switch (type) {
    case kTypeA: return "A";
    case 2: return "NS";
    case 5: return "CNAME";
    case 6: return "SOA";
    case 10: return "NULL";
    case 12: return "PTR";
    case 15: return "MX";
    case 16: return "TXT";
    case kTypeAaaa: return "AAAA";
    case 33: return "SRV";
    case 64: return "SVCB";
    case 65: return "HTTPS";
    case 255: return "ANY";
    default: return fmt::format("TYPE{}", type);
  }
}

}  // namespace outgate
