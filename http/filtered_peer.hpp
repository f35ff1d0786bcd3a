#pragma once

#include <memory>
#include <optional>

#include "base/body_filter.hpp"
#include "http/peer.hpp"

namespace outgate {

// A peer whose body is read through a filter. What is sent to it passes unchanged.
class FilteredPeer final : public Peer {
 public:
  // `filter` may be null. `start` is what has been read from `inner` already.
  FilteredPeer(Peer& inner, std::unique_ptr<BodyFilter> filter, Piece start = {})
      : inner_(inner), filter_(std::move(filter)), input_(start) {}

  // What take() will give next.
  const Piece& peek() { return ahead_ ? *ahead_ : ahead_.emplace(next()); }

  Piece take() override {
    const Piece piece = ahead_ && !ahead_->is_nothing_yet() ? *ahead_ : next();
    ahead_.reset();
    return piece;
  }
  bool has_ended() const { return input_.state == Piece::State::last; }
  Event& readable() override { return inner_.readable(); }
  void put(std::string_view bytes) override { inner_.put(bytes); }
  void put_end(const Fields& trailers) override { inner_.put_end(trailers); }
  Task<bool> flush() override { return inner_.flush(); }

 private:
  Piece next();

  Peer& inner_;
  std::unique_ptr<BodyFilter> filter_;
  Piece input_;
  std::optional<Piece> ahead_;
  bool finished_ = false;
};

}  // namespace outgate
