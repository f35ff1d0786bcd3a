#include "proxy/downstream/client_hello.hpp"

#include <string>

#include "base/bytes.hpp"

namespace outgate {
namespace {

constexpr uint8_t kClientHello = 1;
constexpr uint16_t kServerNameExtension = 0;
constexpr size_t kMaxRecordSize = 16384;

std::optional<HostName> read_server_name(std::string_view extension) {
  ByteReader outer(extension);
  ByteReader list(outer.counted(2));
  const uint8_t type = list.u8();
  const std::string_view name = list.counted(2);
  if (!outer.rest().empty() || !list.ok() || !list.rest().empty() || type != 0) return std::nullopt;
  return HostName::parse(name);
}

ClientHello read_body(std::string_view body) {
  ByteReader reader(body);
  reader.bytes(2 + 32);  // Version and random.
  reader.counted(1);     // Session id.
  reader.counted(2);     // Ciphers.
  reader.counted(1);     // Compression.
  ByteReader extensions(reader.rest().empty() ? "" : reader.counted(2));
  if (!reader.ok() || !reader.rest().empty()) return {};

  ClientHello hello{ClientHello::State::complete};
  while (!extensions.rest().empty()) {
    const uint16_t type = extensions.u16();
    const std::string_view data = extensions.counted(2);
    if (!extensions.ok()) return {};
    if (type != kServerNameExtension) continue;
    if (hello.server_name) return {};
    hello.server_name = read_server_name(data);
    if (!hello.server_name) return {};
  }
  return hello;
}

}  // namespace

ClientHello parse_client_hello(std::string_view bytes) {
  std::string message;
  for (ByteReader records(bytes); !records.rest().empty();) {
    if (records.u8() != kTlsHandshakeRecord) return {};
    records.bytes(2);
    const size_t size = records.u16();
    if (records.ok() && (size == 0 || size > kMaxRecordSize)) return {};
    message += records.bytes(size);
    if (!records.ok()) break;

    ByteReader reader(message);
    if (reader.u8() != kClientHello) return {};
    const std::string_view body = reader.counted(3);
    if (reader.ok()) return reader.rest().empty() ? read_body(body) : ClientHello();
  }
  return {ClientHello::State::incomplete};
}

}  // namespace outgate
