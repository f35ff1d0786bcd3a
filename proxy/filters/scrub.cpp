// Takes secrets out of a reply from somewhere that may know them.
#include "http/message_ends.hpp"
#include "proxy/filters/filters.hpp"
#include "proxy/filters/frame_scrubber.hpp"

namespace outgate {
namespace {

class ScrubFilter final : public ResponseFilter {
 public:
  ScrubFilter(const Vault& vault, Substitutions encodings)
      : scrubber_(vault.substitutions(), std::move(encodings)) {
    scrubber_.follow(vault.substitutions());
  }

  bool reads_bodies() const override { return true; }
  void on_head(Response& response) override {
    scrubber_.scrub(response.phrase);
    scrubber_.scrub(response.fields);
  }
  void on_trailers(Fields& trailers) override { scrubber_.scrub(trailers); }

  BodyUse start_body(const Response& response) override {
    scrubber_.forget_replacements();
    if (response.status == 101) frames_ = std::make_unique<FrameScrubber>(scrubber_);
    if (is_grpc(response.fields)) messages_.emplace(MessageEnds::Format::grpc);
    // These have lengths inside them, or are part of something longer. And a secret that the session gets
    // later must fit a length that has been declared.
    if (messages_ || response.status == 206 || (response.framing.length && scrubber_.keeps_length()))
      scrubber_.force_same_length();
    return scrubber_.keeps_length() ? BodyUse::keeps_length : BodyUse::changes_length;
  }
  std::optional<std::string_view> on_data(std::string_view text, bool last) override {
    return frames_ ? frames_->step(text, last)
                   : scrubber_.feed(text, last || (messages_ && messages_->advance(text)));
  }
  // gzip has a file name and a comment outside what it compresses.
  bool leaves_unchanged(std::string_view encoded) override {
    std::string copy(encoded);
    scrubber_.scrub(copy);
    return !scrubber_.has_replaced();
  }

 private:
  Scrubber scrubber_;
  std::unique_ptr<FrameScrubber> frames_;
  std::optional<MessageEnds> messages_;
};

}  // namespace

FilterPtr scrub_filter(Vault& vault, Substitutions encodings) {
  if (!encodings.empty()) vault.expect_other_encodings();
  return std::make_unique<ScrubFilter>(vault, std::move(encodings));
}

}  // namespace outgate
