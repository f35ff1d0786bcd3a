#include "proxy/pipeline/secret_search.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/token_shape.hpp"
#include "policy/match/secret_shapes.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxHeld = kMiB;
constexpr uint64_t kDecoderMemory = kMaxHeld + 320 * kKiB;
constexpr uint64_t kMaxGrowth = 200;  // Times its size, beyond the first 64 MiB.
constexpr uint64_t kUnknown = UINT64_MAX;

// Stored objects have charsets and `aws-chunked` there, which hide nothing.
std::string coding_of(const Request& request) {
  const std::string list = lower(all_values(request.fields, "Content-Encoding"));
  std::vector<std::string> codings;
  for (const std::string_view name : split_words(list, ",")) {
    if (!is_word_of(name, "identity none aws-chunked utf-8 utf8 ascii us-ascii iso-8859-1"))
      codings.emplace_back(name);
  }
  return join(codings, ", ");
}

}  // namespace

SecretSearch::SecretSearch(Session& session, const Request& request, const RequestCredentials& credentials,
                           const Decision& decision)
    : session_(session),
      refuses_(session.policy()->scan == SecretScan::refuse),
      coding_(request.framing.has_body ? coding_of(request) : ""),
      memory_(session),
      scanner_(make_scanner(RequestPart::body)),
      coded_scanner_(scanner_) {
  if (is_grpc(request.fields)) messages_.emplace(MessageEnds::Format::grpc);
  // A stranger's has a finding of its own if it is refused.
  const bool lets_stranger_out = decision.allowed() && decision.adds == nullptr && !decision.is_anonymised &&
                                 std::ranges::any_of(credentials.who().all, [](const Principal& one) {
                                   return one.is_stranger() && !one.inherited;
                                 });
  for (const Slot& slot : lets_stranger_out ? std::vector<Slot>() : credentials.slots()) {
    const bool is_sent_as_data = slot.kind == Slot::Kind::lookalike ||
                                 slot.kind == Slot::Kind::header_elsewhere ||
                                 (slot.kind == Slot::Kind::cookie && decision.admits_anyone);
    if (!is_sent_as_data) excused_.push_back(slot);
  }
}

// A credential is passed over only where it stands, and not wherever else the request repeats it.
std::string SecretSearch::without_credentials(std::string text, RequestPart part, size_t field) const {
  for (const Slot& slot : excused_) {
    if (slot.part == part && (part != RequestPart::field || slot.field == field) &&
        slot.offset <= text.size())
      text.replace(slot.offset, slot.length, slot.length, '*');
  }
  return text;
}

SecretScanner SecretSearch::make_scanner(RequestPart part) const {
  return SecretScanner([this, part](std::string_view match) {
    // A match can have a name before it, and one character after it.
    constexpr size_t kNamedKeySize = 40;
    match.remove_suffix(1);
    const std::string_view end = match.substr(match.size() - std::min(match.size(), kNamedKeySize - 1));
    const auto has_it = [&](const std::string& text) { return contains(text, match); };
    const auto is_slot = [&](const Slot& slot) { return slot.part == part && has_it(slot.token); };
    return (part == RequestPart::body && std::ranges::any_of(excused_, is_slot)) ||
           std::ranges::any_of(session_.vault().entries(), [&](const Vault::Entry& entry) {
             return has_it(entry.placeholder) || has_it(refresh_placeholder_for(entry.placeholder)) ||
                    contains(entry.signing_key, end);
           });
  });
}

void SecretSearch::note(const SecretScanner& scanner, std::string_view part) {
  const size_t before = found_.kinds.size();
  for (const std::string& kind : scanner.kinds()) add_once(found_.kinds, kind);
  if (found_.kinds.size() == before) return;
  if (before == 0) found_.part = part;
  if (refuses_ && !refusal_) {
    refusal_ = {Reason::secret_in_content,
                fmt::format("its {} has what looks like a secret: {}", part, found_.kinds.back()),
                "to let such requests leave, and only report them, set `scan: {secrets: report}`"};
  }
  if (on_found) on_found();
}

void SecretSearch::read_head(const Request& request, bool with_fields, Crossing& crossing) {
  SecretScanner target = make_scanner(RequestPart::query);
  target.feed(without_credentials(request.target, RequestPart::query, 0), true);
  note(target, "target");
  if (!target.kinds().empty() && target.cleared() < crossing.path.size()) {
    SecretScanner path = make_scanner(RequestPart::query);
    path.feed(request.path(), true);
    // What comes before a secret in the same segment may be more of the file that it is in.
    if (!path.kinds().empty())
      crossing.path =
          crossing.path.substr(0, crossing.path.rfind('/', path.cleared() + 3) + 1).append(kMasked);
  }
  SecretScanner fields = make_scanner(RequestPart::field);
  for (size_t i = 0; with_fields && i < request.fields.size(); ++i) {
    fields.feed(request.fields[i].name, true);
    fields.feed(without_credentials(request.fields[i].value, RequestPart::field, i), true);
  }
  note(fields, "header");
}

// Under `report` the rest is then searched as it stands.
void SecretSearch::give_up_decoding(std::string_view why) {
  if (refuses_ && !refusal_)
    refusal_ = {Reason::encoding_not_supported,
                fmt::format("its body cannot be searched for secrets, since {}", why)};
  decoder_.reset();
  coding_.clear();
}

void SecretSearch::feed(std::string_view bytes, bool ends) {
  if (!coding_.empty() && !decoder_) {
    if (!memory_.add(kDecoderMemory)) decoder_ = make_decoder(coding_);
    if (!decoder_) give_up_decoding(fmt::format("`{}` cannot be decoded here", printable(coding_, 40)));
  }
  taken_ += bytes.size();
  // A coding's own header can hold text, such as a file's name.
  if (decoder_) coded_scanner_.feed(bytes, ends);
  note(coded_scanner_, "body");
  while (decoder_ && !refusal_ && (!bytes.empty() || decoder_->has_more())) {
    const std::optional<std::string_view> text = decoder_->step(bytes);
    if (text) scanner_.feed(*text, false);
    decoded_ += text ? text->size() : 0;
    if (!text) give_up_decoding("its coding is damaged");
    note(scanner_, "body");
    if (decoded_ > 64 * kMiB + kMaxGrowth * taken_ || scanner_.effort() > kMiB / 2 + 4 * taken_)
      give_up_decoding("it grows too much when it is decoded");
  }
  if (refusal_) return;
  scanner_.feed(bytes, ends);
  note(scanner_, "body");
}

std::string SecretSearch::mask(std::string_view text) const {
  const size_t start = found_.kinds.empty() ? std::string::npos : find_secret_start(text, 0);
  return start == std::string::npos ? std::string(text) : std::string(text.substr(0, start)).append(kMasked);
}

void SecretSearch::read_whole(std::string_view bytes) { feed(bytes, true); }

// A decoder keeps part of a piece until the next one completes its block, so each piece waits for the text of
// a later one.
size_t SecretSearch::releasable(bool ends) {
  if (ends) return held_.size();
  if (!decoder_) return held_.size() - (taken_ - scanner_.cleared());
  size_t size = 0;
  for (; !pieces_.empty() && pieces_.front().text_end <= scanner_.cleared(); pieces_.pop_front())
    size += pieces_.front().size;
  return size;
}

std::optional<std::string_view> SecretSearch::step(std::string_view& input, bool last) {
  const std::string_view bytes = std::exchange(input, {});
  const bool ends = last || (messages_ && coding_.empty() && messages_->advance(bytes));
  const uint64_t decoded_before = decoded_;
  feed(bytes, ends);
  if (!refuses_) return bytes;
  held_.erase(0, given_).append(bytes);
  if (decoder_) {
    if (pieces_.empty() || pieces_.back().text_end != kUnknown) pieces_.push_back({0, kUnknown});
    if (decoded_ > decoded_before) {
      pieces_.back().text_end = decoded_;
      pieces_.push_back({0, kUnknown});
    }
    pieces_.back().size += bytes.size();
  }
  given_ = refusal_ ? 0 : releasable(ends);
  if (held_.size() - given_ > kMaxHeld + bytes.size()) give_up_decoding("too much of it decodes to nothing");
  return refusal_ ? std::nullopt : std::optional(std::string_view(held_).substr(0, given_));
}

}  // namespace outgate
