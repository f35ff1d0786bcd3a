#include "identity/inquiries.hpp"

#include <fmt/format.h>

#include "base/crypto.hpp"

namespace outgate {

constexpr size_t kMaxAnswerLength = 1024;

Task<std::optional<std::string>> Inquiries::ask(const Inquiry& inquiry, const Asker& asker) {
  const std::string key =
      sha256_hex(fmt::format("{} {} {}", asker.destination.authority(),
                             session_.vault().fingerprint(asker.token.expose()), inquiry.key()));
  const Instant now = Loop::current().now();
  if (const Answer* known = answers_.find(key); known != nullptr && now < known->expires)
    co_return known->text;
  if (count_ == 0 || now - counted_since_ >= Conclusion::kMaxLifetime) {
    counted_since_ = now;
    count_ = 0;
  }
  if (++count_ > kMaxInLifetime) co_return std::nullopt;

  const VerifierSpec source{.location = asker.rule.location, .addresses = asker.rule.addresses};
  LookupRequest query = plain_lookup(source, {asker.destination, inquiry.target});
  query.head_bytes = inquiry.chosen_bytes;
  query.credential = asker.credential;
  if (asker.credential.empty()) query.token = asker.token;
  if (!asker.token.empty())
    query.request.fields.push_back({"Authorization", "Bearer " + std::string(asker.token.expose())});
  if (!inquiry.json.empty()) query.post("application/json", inquiry.json);
  const LookupReply reply = co_await fetch_(std::move(query));

  std::string text = reply.status == 200 ? inquiry.read(Json::parse(reply.body)) : "";
  if (text.size() > kMaxAnswerLength) text.clear();
  answers_.put(
      key, {text, Loop::current().now() + (text.empty() ? Conclusion().lifetime : Conclusion::kMaxLifetime)});
  co_return text;
}

}  // namespace outgate
