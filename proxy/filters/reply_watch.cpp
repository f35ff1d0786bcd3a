#include "proxy/filters/reply_watch.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "http/codings.hpp"
#include "http/message_ends.hpp"
#include "policy/match/path_readings.hpp"
#include "policy/operations/git.hpp"
#include "policy/operations/mcp.hpp"
#include "proxy/filters/frame_scrubber.hpp"
#include "proxy/filters/tool_lists.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxIssuingReplySize = kMiB;

}  // namespace

// Decodes, scrubs, and encodes again in the same coding.
class ReplyWatch::Filter final : public BodyFilter {
 public:
  Filter(ReplyWatch& watch, Coding coding, bool keeps_copy, std::optional<MessageEnds> messages,
         std::unique_ptr<ToolListFilter> tools)
      : watch_(watch), coding_(coding), messages_(std::move(messages)), tools_(std::move(tools)) {
    if (coding != Coding::identity) inflater_.emplace();
    if (keeps_copy) copy_.emplace();
  }

  bool has_more() const override { return inflater_ && inflater_->has_more(); }

  std::optional<std::string_view> step(std::string_view& input, bool last) override {
    const std::string_view given = input;
    std::optional<std::string_view> text = inflater_ ? inflater_->step(input) : std::exchange(input, {});
    last = last && input.empty() && !has_more();
    if (!text || (last && inflater_ && !inflater_->is_at_end())) return std::nullopt;
    if (tools_ && !(text = tools_->feed(*text, last))) return std::nullopt;
    if (watch_.scrubber_)
      text = watch_.scrubber_->feed(*text, last || (messages_ && messages_->advance(*text)));

    if (copy_ && copy_->append(*text).size() > kMaxIssuingReplySize) copy_.reset();
    if (copy_ && last) watch_.note_tokens(*copy_);
    if (!inflater_) return text;
    const std::string clean(last && !deflater_ ? *text
                                               : "");  // The scrubber's result lasts until its next call.
    if (last && !deflater_) text = clean;
    // A small reply that needed no change keeps its very bytes. Those include gzip's file name and comment.
    if (last && !deflater_ && !tools_) {
      if (watch_.scrubber_) watch_.scrubber_->feed(given, true);
      if (!watch_.scrubber_ || !watch_.scrubber_->has_replaced()) return given;
    }
    if (!deflater_) deflater_.emplace(coding_);
    return deflater_->add(*text, last);
  }

 private:
  ReplyWatch& watch_;
  Coding coding_;
  std::optional<MessageEnds> messages_;
  std::unique_ptr<ToolListFilter> tools_;
  std::optional<Inflater> inflater_;
  std::optional<Deflater> deflater_;
  std::optional<std::string> copy_;
};

ReplyWatch::ReplyWatch(Session& session, const Destination& destination, const Request& request,
                       const Decision& decision, Issued::Owners owners)
    : session_(session), destination_(destination), target_(request.target), owners_(std::move(owners)) {
  set_rules(decision.rules);
  if (std::ranges::any_of(decision.rules, [](const Rule* rule) { return rule->is(Operation::Kind::git); })) {
    const std::optional<GitPath> path = GitPath::parse(request.path());
    is_lfs_batch_ = path && path->is_lfs_batch();
  }
  if (std::ranges::all_of(decision.guards, [](const Rule* rule) { return rule->is(Operation::Kind::mcp); })) {
    for (const Rule* rule : decision.guards)
      std::ranges::copy(static_cast<const McpAccess&>(*rule->operation).tools, std::back_inserter(tools_));
  }
  for (const Rule* rule : decision.rules) {
    for (const Issue& issue : rule->issues) {
      const auto readings = path_readings(request.path(), rule->encoded_slash);
      const auto matches = [&](const std::string& reading) { return issue.path.matches(reading); };
      if (readings && std::ranges::all_of(*readings, matches)) issues_.push_back(issue);
    }
  }
}

void ReplyWatch::scrub_with(Substitutions encodings) {
  if (!encodings.empty()) session_.vault().expect_other_encodings();
  scrubber_.emplace(session_.vault().substitutions(), std::move(encodings));
  scrubber_->follow(session_.vault().substitutions());
}

void ReplyWatch::narrow(Request& request) const {
  if (!reads_bodies()) return;
  if (!request.upgrade.empty()) remove_field(request.fields, "Sec-WebSocket-Extensions");
  for (Field& field : request.fields) {
    if (reads_as_field(field.name, "Grpc-Accept-Encoding")) field.value = "identity";
    if (!reads_as_field(field.name, "Accept-Encoding")) continue;
    std::vector<std::string> kept;
    for (const std::string_view offer : split_words(field.value, ",")) {
      if (parse_coding(trim(cut(offer, ";").before))) kept.emplace_back(offer);
    }
    field.value = kept.empty() ? "identity" : join(kept, ", ");
  }
}

void ReplyWatch::see_head(Response& response) {
  if (scrubber_) {
    scrubber_->scrub(response.phrase);
    scrubber_->scrub(response.fields);
  }
  for (const Field& field : response.fields) {
    if (equals_ignoring_case(field.name, "Set-Cookie"))
      session_.issued().add_cookie(destination_.host, field.value, owners_);
  }
  if (response.status / 100 != 3) return;
  const std::optional<Url> next = redirect_of({destination_, target_}, response);
  if (next) hand_out(*next, {});
}

void ReplyWatch::hand_out(const Url& url, Issued::Redirect redirect) {
  redirect.owners = owners_;
  redirect.rules = locations_;
  session_.issued().add_redirect(destination_.host, url, std::move(redirect));
}

void ReplyWatch::see_trailers(Fields& trailers) {
  if (scrubber_) scrubber_->scrub(trailers);
}

ReplyWatch::Body ReplyWatch::watch_body(const Response& response) {
  const bool is_switch = response.status == 101;
  if (!reads_bodies() || !(response.framing.has_body || is_switch)) return {};
  const std::string name = is_switch ? "" : all_values(response.fields, "Content-Encoding");
  const std::string inner =
      all_values(response.fields, is_switch ? "Sec-WebSocket-Extensions" : "Grpc-Encoding");
  const std::optional<Coding> coding = parse_coding(name);
  if (!coding || parse_coding(inner) != Coding::identity ||
      (coding != Coding::identity && response.status == 206)) {
    return {
        .refusal = {Reason::encoding_not_supported,
                    fmt::format("the reply is encoded with `{}`, in which it cannot be searched for secrets",
                                printable(name + inner, 40))}};
  }
  std::optional<MessageEnds> messages;
  if (is_switch) return {scrubber_ ? std::make_unique<FrameScrubber>(*scrubber_) : nullptr};
  if (is_grpc(response.fields)) messages.emplace(MessageEnds::Format::grpc);
  // These have lengths inside them, or are part of something longer.
  if (scrubber_ && (messages || response.status == 206)) scrubber_->force_same_length();
  // Without a length, the client cannot have the whole of a token before it has been noted.
  const bool issues = (!issues_.empty() || is_lfs_batch_) && response.status / 100 == 2;
  std::unique_ptr<ToolListFilter> tools;
  if (!tools_.empty()) {
    const bool is_stream =
        contains_ignoring_case(field_value(response.fields, "Content-Type"), "event-stream");
    tools = std::make_unique<ToolListFilter>(session_, tools_, is_stream);
  }
  const bool keeps_length =
      coding == Coding::identity && !issues && tools_.empty() && (!scrubber_ || scrubber_->keeps_length());
  // A secret that the session gets later must fit the length that has been declared.
  if (scrubber_ && keeps_length && response.framing.length) scrubber_->force_same_length();
  return {std::make_unique<Filter>(*this, *coding, issues, std::move(messages), std::move(tools)),
          keeps_length};
}

void ReplyWatch::note_tokens(std::string_view json) {
  const Json document = Json::parse(json);
  if (is_lfs_batch_) note_lfs_actions(document);
  for (const Issue& issue : issues_) {
    const std::string token = document.at(issue.pointer).text();
    if (token.empty()) continue;
    std::vector<HostPattern> hosts = issue.hosts;
    if (hosts.empty())
      hosts.push_back(HostPattern::parse(
          fmt::format("{}:{}", destination_.host.url_text(), destination_.port), Ports::every));
    session_.issued().add_token(token, std::move(hosts), owners_);
  }
}

// An upload is handed out only in answer to a batch that asked for one, which its rule has allowed.
void ReplyWatch::note_lfs_actions(const Json& batch) {
  for (const Json& object : batch["objects"].items()) {
    for (const auto& [name, action] : object["actions"].members()) {
      const std::optional<Url> url = Url::parse(action["href"].view());
      if (!url || (name != "download" && !is_upload_)) continue;
      Issued::Redirect redirect{.method = name == "download" ? "GET" : name == "upload" ? "PUT" : "POST"};
      for (const auto& [field, value] : action["header"].members())
        redirect.fields.push_back(sha256_hex(value.view()));
      hand_out(*url, std::move(redirect));
    }
  }
}

void ReplyWatch::set_rules(const std::vector<const Rule*>& rules) {
  locations_.clear();
  for (const Rule* rule : rules) locations_.push_back(rule->location);
}

}  // namespace outgate
