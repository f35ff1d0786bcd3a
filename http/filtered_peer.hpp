#pragma once

#include <optional>

#include "base/body_filter.hpp"
#include "http/peer.hpp"

namespace outgate {

// A peer whose body is read through a filter. What is sent to it passes unchanged.
class FilteredPeer final : public Peer {
 public:
  // `filter` may be null. `start` is what has been read from `inner` already.
  FilteredPeer(Peer& inner, BodyFilter* filter, Chunk start = {})
      : inner_(inner), filter_(filter), input_(start) {}

  // What take() will give next.
  const Chunk& peek() { return ahead_ && !ahead_->is_nothing_yet() ? *ahead_ : ahead_.emplace(next()); }

  Chunk take() override {
    const Chunk chunk = ahead_ && !ahead_->is_nothing_yet() ? *ahead_ : next();
    ahead_.reset();
    return chunk;
  }
  bool has_ended() const { return input_.state == Chunk::State::last; }
  Event& readable() override { return inner_.readable(); }
  void put(std::string_view bytes) override { inner_.put(bytes); }
  void put_end(const Fields& trailers) override { inner_.put_end(trailers); }
  Task<bool> flush() override { return inner_.flush(); }

 private:
  Chunk next();

  Peer& inner_;
  BodyFilter* filter_;
  Chunk input_;
  std::optional<Chunk> ahead_;
  bool finished_ = false;
};

}  // namespace outgate
