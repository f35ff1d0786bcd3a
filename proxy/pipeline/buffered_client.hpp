#pragma once

#include <utility>

#include "http/peer.hpp"
#include "proxy/filters/held_bytes.hpp"

namespace outgate {

// Stands where a sandbox's client would, and keeps the whole of the reply.
class BufferedClient final : public Client {
 public:
  // `waiting`, if given, is a client on whose behalf this is asked. If that leaves, so does this.
  explicit BufferedClient(HeldBytes& body, std::string_view sent = {}, Client* waiting = nullptr)
      : body_(body), sent_(sent), waiting_(waiting) {}

  bool is_whole() const { return ended_ && !aborted_; }
  Response& head() { return head_; }
  // Set if the reply was too large.
  const Refusal& refusal() const { return refusal_; }

  Chunk take() override { return {std::exchange(sent_, {}), Chunk::State::last}; }
  Event& readable() override { return changed(); }
  void put_head(const Response& response) override {
    head_ = response;
    if (response.framing.has_body) refusal_ = body_.check_size(response.framing.length.value_or(0));
  }
  void put(std::string_view bytes) override {
    if (!refusal_) refusal_ = body_.add(bytes);
  }
  void put_end(const Fields& /*trailers*/) override { ended_ = !refusal_; }
  Task<bool> flush() override { co_return !gone(); }
  void abort() override { aborted_ = true; }
  bool gone() const override { return aborted_ || refusal_ || (waiting_ != nullptr && waiting_->gone()); }
  Event& changed() override { return waiting_ != nullptr ? waiting_->changed() : Client::changed(); }

 private:
  HeldBytes& body_;
  std::string_view sent_;
  Client* waiting_;
  Response head_;
  Refusal refusal_;
  bool ended_ = false;
  bool aborted_ = false;
};

}  // namespace outgate
