#include "audit/record.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/encoding.hpp"

namespace outgate {
namespace {

constexpr size_t kPolicyHashPrefix = 12;

void append_time(std::string& out, WallTime time) {
  // The calendar is consulted once a second.
  thread_local time_t cached_second = -1;
  thread_local std::array<char, 24> cached_text{};
  const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
  if (const time_t second = ms / 1000; second != cached_second) {
    tm parts{};
    gmtime_r(&second, &parts);
    strftime(cached_text.data(), cached_text.size(), "%Y-%m-%dT%H:%M:%S.", &parts);
    cached_second = second;
  }
  out.append(cached_text.data()).append(fmt::format_int(1000 + ms % 1000).c_str() + 1).append("Z");
}

// Writes members by hand: two records are made for each request, and a JSON tree would cost more than judging
// it.
class Members {
 public:
  Members(std::string& out, const RecordContext& context, std::string_view type) : out_(out) {
    out_ += R"("time":")";
    append_time(out_, context.time);
    out_ += '"';
    text("session", context.session);
    text("type", type);
  }

  std::string& key(std::string_view name) { return out_.append(",\"").append(name).append("\":"); }
  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) append_json_string(key(name), value);
  }
  void number(std::string_view name, uint64_t value) {
    const fmt::format_int digits(value);
    key(name).append(digits.data(), digits.size());
  }

 private:
  std::string& out_;
};

template <typename Enum>
std::string_view spell(Enum value, std::initializer_list<std::string_view> names) {
  return names.begin()[static_cast<size_t>(value)];
}

}  // namespace

std::string_view name_of(CrossingKind kind) {
  return spell(kind, {"dns", "http", "tunnel", "packet", "inbound", "lookup"});
}
std::string_view name_of(Identity::Kind kind) {
  return spell(kind, {"anonymous", "credential", "account", "foreign"});
}
std::string_view name_of(Result result) {
  return spell(result, {"complete", "refused", "failed", "cancelled", "interrupted"});
}

void Crossing::aim_at(const Destination& destination) {
  scheme = destination.scheme;
  host = destination.host.text();
  port = destination.port;
}

std::optional<Destination> Crossing::destination() const {
  std::optional<HostName> name = HostName::parse(host);
  return name ? std::optional(Destination{scheme, std::move(*name), port}) : std::nullopt;
}

void append_record(std::string& out, const RecordContext& context, const Crossing& crossing) {
  Members members(out, context, "crossing");
  members.number("id", crossing.id);
  members.text("kind", name_of(crossing.kind));
  members.text("verdict", crossing.refusal ? "deny" : "allow");
  members.text("reason", describe(crossing.refusal.reason).code);
  members.text("detail", crossing.refusal.detail);
  members.key("rules") += '[';
  for (const std::string_view rule : crossing.rules) {
    if (out.back() != '[') out += ',';
    append_json_string(out, rule);
  }
  out += ']';
  members.text("policy", context.policy_sha256.substr(0, kPolicyHashPrefix));
  members.text("scheme", spell(crossing.scheme, {"http", "https", ""}));
  members.text("host", crossing.host);
  if (crossing.port != 0) members.number("port", crossing.port);
  members.text("method", crossing.method);
  members.text("path", crossing.path);
  members.text("qtype", crossing.qtype);
  members.text("protocol", crossing.protocol);
  if (crossing.identity) {
    members.key("identity") += R"({"kind":)";
    append_json_string(out, name_of(crossing.identity->kind));
    members.text("name", crossing.identity->name);
    members.text("account", crossing.identity->account);
    members.text("fingerprint", crossing.identity->fingerprint);
    out += '}';
  }
  members.text("operation", crossing.operation);
  if (crossing.package) {
    append_json_string(members.key("package") += R"({"ecosystem":)", crossing.package->ecosystem);
    members.text("name", crossing.package->name);
    members.text("version", crossing.package->version);
    if (crossing.package->is_file) members.key("file") += "true";
    members.text("registry", crossing.package->registry);
    out += '}';
  }
  if (crossing.count != 1) members.number("count", crossing.count);
  if (crossing.observed && !crossing.refusal) members.key("observed") += "true";
  if (crossing.routine) members.key("routine") += "true";
  out += '\n';
}

void append_record(std::string& out, const RecordContext& context, const Outcome& outcome) {
  Members members(out, context, "outcome");
  members.number("id", outcome.id);
  members.text("result", name_of(outcome.result));
  members.text("reason", describe(outcome.reason).code);
  if (outcome.status != 0) members.number("status", static_cast<uint64_t>(outcome.status));
  if (outcome.address) members.text("address", outcome.address->text());
  members.number("sent", outcome.sent);
  members.number("body_sent", outcome.body_sent);
  members.text("body_sha256", outcome.body_sha256);
  members.number("received", outcome.received);
  members.number("ms", static_cast<uint64_t>(outcome.elapsed / std::chrono::milliseconds(1)));
  out += '\n';
}

void append_record(std::string& out, const RecordContext& context, const SessionEvent& event) {
  Members members(out, context, "session");
  members.text("event", event.event);
  members.text("policy_sha256", context.policy_sha256);
  members.key("labels") += context.labels;
  members.text("credential", event.credential);
  if (event.lost != 0) members.number("lost", event.lost);
  out += '\n';
}

}  // namespace outgate
