#include <fmt/format.h>

#include "base/encoding.hpp"
#include "proxy/filters/filters.hpp"

namespace outgate {

using BodyUse = ResponseFilter::BodyUse;

constexpr size_t kRecodingMemory = 320 * kKiB;
constexpr size_t kMaxHeldLength = 4 * kMiB;

void FilterChain::narrow(Request& request) const {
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

void FilterChain::on_head(Response& response) {
  for (const FilterPtr& filter : filters_) filter->on_head(response);
}

void FilterChain::on_trailers(Fields& trailers) {
  for (const FilterPtr& filter : filters_) filter->on_trailers(trailers);
}

FilterChain::BodyPlan FilterChain::start_body(const Response& response) {
  const bool is_switch = response.status == 101;
  if (!reads_bodies() || !(response.framing.has_body || is_switch)) return {};
  const std::string name = is_switch ? "" : all_values(response.fields, "Content-Encoding");
  const std::string inner =
      all_values(response.fields, is_switch ? "Sec-WebSocket-Extensions" : "Grpc-Encoding");
  const std::optional<Coding> coding = parse_reply_coding(name);
  if (!coding || parse_coding(inner) != Coding::identity) {
    return {
        .refusal = {Reason::encoding_not_supported,
                    fmt::format("the reply is encoded with `{}`, in which it cannot be searched for secrets",
                                printable(name + inner, 40))}};
  }
  // A later part of a compressed file cannot be decoded by itself, so it is searched as it stands.
  is_part_ = response.status == 206;
  is_live_ = contains_ignoring_case(field_value(response.fields, "Content-Type"), "event-stream");
  BodyPlan plan;
  const std::string_view range = cut(field_value(response.fields, "Content-Range"), " ").after;
  if (coding != Coding::identity && (!is_part_ || parse_unsigned(cut(range, "-").before).value_or(0) == 0)) {
    recoder_ = std::make_unique<Recoder>(*coding);
    const uint64_t length = response.framing.length.value_or(UINT64_MAX);
    plan = {.use = is_part_ ? BodyUse::keeps_length : BodyUse::changes_length,
            .memory = kRecodingMemory + std::min<uint64_t>(length, Recoder::kMaxBlockSize),
            .memory_to_hold = length <= kMaxHeldLength && !is_part_ && !is_live_ ? 2 * length + kKiB : 0};
  }
  for (const FilterPtr& filter : filters_) {
    const BodyUse use = filter->start_body(response);
    if (use != BodyUse::none) readers_.push_back(filter.get());
    plan.use = std::max(plan.use, use);
  }
  return plan;
}

std::optional<std::string_view> FilterChain::step(std::string_view& input, bool last) {
  std::optional<std::string_view> text = recoder_ ? recoder_->decode(input) : std::exchange(input, {});
  const bool is_drained = input.empty() && !has_more();
  last = last && is_drained;
  if (last && recoder_ && !is_part_ && !recoder_->is_at_end()) return std::nullopt;
  for (ResponseFilter* filter : readers_) text = text ? filter->on_data(*text, last) : text;
  if (text && recoder_) text = recode(*text, last, is_drained);
  return text && recoder_ ? hold(*text, last) : text;
}

std::optional<std::string_view> FilterChain::recode(std::string_view text, bool last, bool is_drained) {
  const auto all_agree = [this](std::string_view bytes) {
    return std::ranges::all_of(readers_,
                               [&](ResponseFilter* filter) { return filter->leaves_unchanged(bytes); });
  };
  if (recoder_->may_keep() && all_agree("")) {
    const bool can_release = last || (recoder_->is_between_blocks() && text.size() == recoder_->owed());
    if (can_release && all_agree(recoder_->unreleased())) return recoder_->release(last);
    // An event must not wait because its last bytes could be the start of a secret.
    if (!can_release && !(is_live_ && is_drained && recoder_->is_between_blocks())) {
      recoder_->keep(text.size());
      return "";
    }
  }
  if (is_part_) return std::nullopt;  // New bytes would not fit the other parts.
  return recoder_->rewrite(text, last);
}

std::string_view FilterChain::hold(std::string_view bytes, bool last) {
  if (most_held_ == 0) return bytes;
  if (held_.append(bytes).size() < most_held_ && !last) return "";
  most_held_ = 0;
  return held_;
}

void ReplyScope::set_rules(std::span<const Rule* const> allowing) {
  rules.clear();
  for (const Rule* rule : allowing) rules.push_back(rule->location);
}

void ReplyScope::hand_out(const Url& url, Issued::Redirect redirect) const {
  redirect.owners = owners;
  redirect.rules = rules;
  session.issued().add_redirect(destination.host, url, std::move(redirect));
}

}  // namespace outgate
