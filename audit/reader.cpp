#include "audit/reader.hpp"

namespace outgate {
namespace {

template <typename Enum>
Enum named(std::string_view name, Enum last, Enum otherwise) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  return otherwise;
}

// A code that this version does not know is still a refusal.
Reason reason_of(const Json& code) {
  return code ? named(code.view(), kLastReason, Reason::not_judged) : Reason::none;
}

FoundSecrets secrets_of(const Json& record) {
  FoundSecrets found;
  for (const Json& kind : record["secrets"].items()) found.kinds.push_back(recorded_bytes(kind));
  if (!found.kinds.empty()) found.part = record["secrets_in"].view();
  return found;
}

}  // namespace

std::string recorded_bytes(const Json& value) {
  const std::string_view text = value.view();
  if (std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; })) return std::string(text);
  std::string bytes;
  bytes.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_pair = (text[i] == '\xc2' || text[i] == '\xc3') && i + 1 < text.size();
    bytes += is_pair ? static_cast<char>((text[i] & 3) << 6 | (text[i + 1] & 0x3f)) : text[i];
    i += is_pair ? 1 : 0;
  }
  return bytes;
}

Record Record::parse(std::string_view line) {
  Record record{Type::damaged, Json::parse(line)};
  const std::string_view type = record.json["type"].view();
  if (type.empty() || record.json["seq"].count() == 0) return record;
  record.type = record.json["v"].count() != 1 ? Type::unknown
                : type == "crossing"          ? Type::crossing
                : type == "outcome"           ? Type::outcome
                : type == "session"           ? Type::session
                : type == "approval"          ? Type::approval
                : type == "checkpoint"        ? Type::checkpoint
                : type == "answer"            ? Type::answer
                                              : Type::unknown;
  const bool is_whole =
      !record.session().empty() &&
      (record.type == Type::session || record.type == Type::checkpoint ||
       (record.type >= Type::approval ? record.json["id"].is_string() : record.json["id"].count() != 0));
  if (record.type != Type::unknown && !is_whole) record.type = Type::damaged;
  return record;
}

Crossing Record::crossing() const {
  Crossing out{.kind = named(json["kind"].view(), CrossingKind::lookup, CrossingKind::tunnel),
               .id = json["id"].count()};
  if (json["verdict"].view() != "allow") {
    out.refusal = {json["reason"] ? reason_of(json["reason"]) : Reason::not_judged,
                   recorded_bytes(json["detail"])};
    out.routine = json["routine"].boolean() == true;
    out.unlisted = (out.refusal.reason == Reason::host_not_allowed ||
                    out.refusal.reason == Reason::request_not_allowed ||
                    out.refusal.reason == Reason::receiver_not_allowed) &&
                   out.refusal.detail.starts_with("no rule allows") && !out.refusal.detail.ends_with("query");
  }
  for (const Json& rule : json["rules"].items()) out.rules.emplace_back(rule.view());
  out.scheme = parse_scheme(json["scheme"].view()).value_or(Scheme::opaque);
  out.host = recorded_bytes(json["host"]);
  out.port = static_cast<uint16_t>(json["port"].count());
  out.method = recorded_bytes(json["method"]);
  out.path = recorded_bytes(json["path"]);
  out.qtype = json["qtype"].view();
  out.protocol = json["protocol"].view();
  out.operation = recorded_bytes(json["operation"]);
  out.receiver = recorded_bytes(json["receiver"]);
  out.secrets = secrets_of(json);
  out.observed = json["observed"].boolean() == true;
  out.count = std::max<uint64_t>(1, json["count"].count());
  if (const Json who = json["identity"]) {
    out.identity = {named(who["kind"].view(), Identity::Kind::foreign, Identity::Kind::foreign),
                    who["name"].text(), who["fingerprint"].text(), recorded_bytes(who["account"])};
  }
  if (const Json given = json["approval"])
    out.approval = {given["id"].text(), given["by"].text(), given["for"].view() == "session"};
  if (const Json what = json["package"]) {
    out.package = {what["ecosystem"].view(), what["name"].text(), what["version"].text(),
                   what["file"].boolean() == true, what["registry"].text()};
  }
  return out;
}

Outcome Record::outcome() const {
  return {.id = json["id"].count(),
          .result = named(json["result"].view(), Result::interrupted, Result::interrupted),
          .reason = reason_of(json["reason"]),
          .status = static_cast<int>(json["status"].count()),
          .address = Address::parse(json["address"].view()),
          .sent = json["sent"].count(),
          .body_sent = json["body_sent"].count(),
          .body_sha256 = json["body_sha256"].text(),
          .received = json["received"].count(),
          .elapsed = std::chrono::milliseconds(std::min<uint64_t>(json["ms"].count(), UINT32_MAX)),
          .secrets = secrets_of(json)};
}

}  // namespace outgate
