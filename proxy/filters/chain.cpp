#include <fmt/core.h>

#include "base/encoding.hpp"
#include "proxy/filters/filters.hpp"

namespace outgate {

using BodyUse = ResponseFilter::BodyUse;

constexpr size_t kRecodingMemory = 192 * kKiB;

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
  const std::optional<Coding> coding = parse_coding(name);
  if (!coding || parse_coding(inner) != Coding::identity ||
      (coding != Coding::identity && response.status == 206)) {
    return {
        .refusal = {Reason::encoding_not_supported,
                    fmt::format("the reply is encoded with `{}`, in which it cannot be searched for secrets",
                                printable(name + inner, 40))}};
  }
  coding_ = *coding;
  if (coding_ != Coding::identity) inflater_ = std::make_unique<Inflater>();
  BodyPlan plan =
      inflater_ ? BodyPlan{.use = BodyUse::changes_length, .memory = kRecodingMemory} : BodyPlan();
  for (const FilterPtr& filter : filters_) {
    const BodyUse use = filter->start_body(response);
    if (use != BodyUse::none) readers_.push_back(filter.get());
    plan.use = std::max(plan.use, use);
  }
  return plan;
}

std::optional<std::string_view> FilterChain::step(std::string_view& input, bool last) {
  const std::string_view given = input;
  std::optional<std::string_view> text = inflater_ ? inflater_->step(input) : std::exchange(input, {});
  last = last && input.empty() && !has_more();
  if (last && inflater_ && !inflater_->is_at_end()) return std::nullopt;
  for (ResponseFilter* filter : readers_) text = text ? filter->on_data(*text, last) : text;
  if (!text || !inflater_) return text;
  // A small reply that needed no change keeps its very bytes.
  const auto agrees = [&](ResponseFilter* filter) { return filter->leaves_unchanged(given); };
  if (last && !deflater_ && std::ranges::all_of(readers_, agrees)) return given;
  if (!deflater_) deflater_ = std::make_unique<Deflater>(coding_);
  return deflater_->add(*text, last);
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
