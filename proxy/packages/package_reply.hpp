// A registry's reply on its way to the sandbox.
//
// A validator or an offset is text of the sandbox's choosing, so none is sent upstream. The registry is asked
// for the whole, and the client's conditions and range are applied here.
#pragma once

#include <functional>

#include "http/peer.hpp"

namespace outgate {

// The first byte that a request asks for, if it is one that a server could answer from there on alone.
std::optional<uint64_t> plain_range_start(const Request& request);

class PackageReply final : public Client {
 public:
  PackageReply(Client& client, const Request& asked) : client_(client), asked_(asked) {}

  // Sees the registry's final head as it came.
  std::function<void(const Response&)> on_head;
  // Whether the client has all that it asked for, which may be less than the registry is sending.
  bool is_complete() const { return complete_; }

  Chunk take() override { return {{}, Chunk::State::last}; }
  Event& readable() override { return client_.readable(); }
  void put_head(const Response& response) override;
  void put(std::string_view bytes) override;
  void put_end(const Fields& /*trailers*/) override { finish(); }
  Task<bool> flush() override;
  void abort() override;
  bool gone() const override { return client_.gone(); }
  Event& changed() override { return client_.changed(); }

 private:
  void apply_range(Response& head, uint64_t offset, uint64_t size);
  void finish();

  Client& client_;
  const Request& asked_;
  uint64_t skip_ = 0;
  std::optional<uint64_t> left_;
  uint64_t unwanted_ = 0;
  bool complete_ = false;
  bool is_flushed_ = false;
};

}  // namespace outgate
