#include "audit/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <utility>

#include "base/encoding.hpp"
#include "base/handle.hpp"

namespace outgate {
namespace {

constexpr size_t kPolicyHashPrefix = 12;

// The calendar is consulted once a second.
std::string_view time_text(WallTime time) {
  thread_local time_t cached_second = -1;
  thread_local std::array<char, 40> text{};
  thread_local size_t size = 0;
  const auto ms = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
  if (const time_t second = ms / 1000; second != cached_second) {
    tm parts{};
    gmtime_r(&second, &parts);
    size = strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S.000Z", &parts);
    cached_second = second;
  }
  std::copy_n(fmt::format_int(1000 + ms % 1000).data() + 1, 3, &text[size - 4]);
  return {text.data(), size};
}

// Writes a line by hand, on the stack: two records are made for each request, and a JSON tree would cost more
// than judging it.
class Members : NonMovable {
 public:
  Members(std::string& out, const RecordContext& context, std::string_view type) : out_(out) {
    raw(R"("time":")").raw(time_text(context.time)).raw("\"");
    text("session", context.session);
    word("type", type);
  }

  [[gnu::always_inline]] Members& raw(std::string_view json) {
    if (json.size() > line_.size() - size_) {
      spill().append(json);
    } else {
      if (!json.empty()) std::memcpy(line_.data() + size_, json.data(), json.size());
      size_ += json.size();
    }
    return *this;
  }
  [[gnu::always_inline]] Members& key(std::string_view name) { return raw(",\"").raw(name).raw("\":"); }
  [[gnu::always_inline]] void text(std::string_view name, std::string_view value) {
    if (!value.empty()) key(name).quoted(value);
  }
  // One of Outgate's own, which needs no escapes.
  [[gnu::always_inline]] void word(std::string_view name, std::string_view value) {
    if (!value.empty()) key(name).raw("\"").raw(value).raw("\"");
  }
  [[gnu::always_inline]] void number(std::string_view name, uint64_t value) { key(name).digits(value); }

  void quoted(std::string_view value) {
    if (is_plain_in_json(value)) {
      raw("\"").raw(value).raw("\"");
    } else {
      append_json_string(spill(), value);
    }
  }
  void end() { raw("\n").spill(); }

 private:
  void digits(uint64_t value) {
    const fmt::format_int text(value);
    raw({text.data(), text.size()});
  }
  std::string& spill() { return out_.append(line_.data(), std::exchange(size_, 0)); }

  std::string& out_;
  std::array<char, 1024> line_;
  size_t size_ = 0;
};

template <typename Enum>
constexpr std::string_view spell(Enum value, std::initializer_list<std::string_view> names) {
  return names.begin()[static_cast<size_t>(value)];
}

void add_secrets(Members& members, const FoundSecrets& secrets) {
  if (secrets.kinds.empty()) return;
  members.key("secrets").raw("[");
  for (const std::string& kind : secrets.kinds)
    members.raw(&kind == secrets.kinds.data() ? "" : ",").quoted(kind);
  members.raw("]").word("secrets_in", secrets.part);
}

void add_attempt(Members& members, const Crossing& crossing) {
  members.word("scheme", spell(crossing.scheme, {"http", "https", ""}));
  members.text("host", crossing.host);
  if (crossing.port != 0) members.number("port", crossing.port);
  members.text("method", crossing.method);
  members.text("path", crossing.path);
  members.text("qtype", crossing.qtype);
  members.text("protocol", crossing.protocol);
  if (crossing.identity) {
    members.key("identity").raw(R"({"kind":)").quoted(name_of(crossing.identity->kind));
    members.text("name", crossing.identity->name);
    members.text("account", crossing.identity->account);
    members.text("fingerprint", crossing.identity->fingerprint);
    members.raw("}");
  }
  members.text("operation", crossing.operation);
  members.text("receiver", crossing.receiver);
  add_secrets(members, crossing.secrets);
}

void add_answerer(Members& members, const Approval& approval) {
  members.text("by", approval.by);
  members.word("for", approval.is_for_session ? "session" : "once");
}

}  // namespace

std::string_view name_of(CrossingKind kind) { return kCrossingKinds[static_cast<size_t>(kind)]; }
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
  members.word("kind", name_of(crossing.kind));
  members.word("verdict", crossing.refusal ? "deny" : "allow");
  members.word("reason", describe(crossing.refusal.reason).code);
  members.text("detail", crossing.refusal.detail);
  members.key("rules").raw("[");
  for (const std::string& rule : crossing.rules)
    members.raw(&rule == crossing.rules.data() ? "" : ",").quoted(rule);
  members.raw("]");
  members.word("policy", context.policy_sha256.substr(0, kPolicyHashPrefix));
  add_attempt(members, crossing);
  if (crossing.approval) {
    members.key("approval").raw(R"({"id":)").quoted(crossing.approval->id);
    add_answerer(members, *crossing.approval);
    members.raw("}");
  }
  if (crossing.package) {
    members.key("package").raw(R"({"ecosystem":)").quoted(crossing.package->ecosystem);
    members.text("name", crossing.package->name);
    members.text("version", crossing.package->version);
    if (crossing.package->is_file) members.key("file").raw("true");
    members.text("registry", crossing.package->registry);
    members.raw("}");
  }
  if (crossing.count != 1) members.number("count", crossing.count);
  if (crossing.observed && !crossing.refusal) members.key("observed").raw("true");
  if (crossing.routine) members.key("routine").raw("true");
  members.end();
}

void append_record(std::string& out, const RecordContext& context, const QuestionRecord& question) {
  Members members(out, context, "approval");
  members.word("id", question.id);
  members.word("kind", name_of(question.crossing.kind));
  add_attempt(members, question.crossing);
  members.number("body_bytes", question.body_bytes);
  members.word("body_sha256", question.body_sha256);
  members.end();
}

void append_record(std::string& out, const RecordContext& context, const AnswerRecord& answer) {
  Members members(out, context, "answer");
  members.word("id", answer.approval.id);
  members.word("verdict", answer.allows ? "allow" : "deny");
  add_answerer(members, answer.approval);
  members.end();
}

void append_record(std::string& out, const RecordContext& context, const Outcome& outcome) {
  Members members(out, context, "outcome");
  members.number("id", outcome.id);
  members.word("result", name_of(outcome.result));
  members.word("reason", describe(outcome.reason).code);
  if (outcome.status != 0) members.number("status", static_cast<uint64_t>(outcome.status));
  if (outcome.address) members.text("address", outcome.address->text());
  members.number("sent", outcome.sent);
  members.number("body_sent", outcome.body_sent);
  members.word("body_sha256", outcome.body_sha256);
  add_secrets(members, outcome.secrets);
  members.number("received", outcome.received);
  members.number("ms", static_cast<uint64_t>(outcome.elapsed / std::chrono::milliseconds(1)));
  members.end();
}

void append_record(std::string& out, const RecordContext& context, const SessionEvent& event) {
  Members members(out, context, "session");
  members.text("event", event.event);
  members.text("policy_sha256", context.policy_sha256);
  members.key("labels").raw(context.labels);
  members.text("credential", event.credential);
  members.text("cause", event.cause);
  members.text("command", event.command);
  members.text("folder", event.folder);
  members.word("scan", context.scan);
  if (event.lost != 0) members.number("lost", event.lost);
  members.end();
}

void append_checkpoint(std::string& out, const RecordContext& context, uint64_t first, std::string_view key) {
  Members members(out, context, "checkpoint");
  members.number("first", first);
  members.word("key", key);
  members.end();
}

}  // namespace outgate
