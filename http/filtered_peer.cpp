#include "http/filtered_peer.hpp"

namespace outgate {

Chunk FilteredPeer::next() {
  for (;;) {
    const bool has_more = filter_ && filter_->has_more();
    if (input_.is_nothing_yet() && !has_more) input_ = inner_.take();
    if (input_.failed() || (input_.is_nothing_yet() && !has_more)) return input_;
    if (!filter_) return {std::exchange(input_.bytes, {}), input_.state};

    const bool last = input_.state == Chunk::State::last;
    if (last && finished_) return input_;
    const std::optional<std::string_view> output = filter_->step(input_.bytes, last);
    if (!output) return input_ = {{}, Chunk::State::malformed};
    finished_ = last && input_.bytes.empty() && !filter_->has_more();
    if (finished_ || !output->empty()) return {*output, finished_ ? Chunk::State::last : Chunk::State::more};
  }
}

}  // namespace outgate
