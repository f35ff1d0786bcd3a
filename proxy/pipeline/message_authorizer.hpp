#pragma once

#include <vector>

#include "http/message_ends.hpp"
#include "http/peer.hpp"
#include "policy/rule.hpp"
#include "proxy/filters/held_bytes.hpp"
#include "proxy/pipeline/secret_search.hpp"

namespace outgate {

// A WebSocket's client, each of whose messages is held until it is whole and judged as a body would be.
// Frames leave as they came (RFC 6455, 5.2).
class MessageAuthorizer final : public Client {
 public:
  // One of the rules must allow each message. All of them have conditions. `search` may be null.
  MessageAuthorizer(Session& session, Client& client, Request& handshake,
                    const std::vector<const Rule*>& rules, SecretSearch* search);

  // With none, any message passes.
  void set_rules(const std::vector<const Rule*>& rules);
  // Set once a message has been refused. The relay then ends, and say_why() must follow.
  const Refusal& refusal() const { return refusal_; }
  Task<> say_why();

  Chunk take() override;
  Event& readable() override { return client_.readable(); }
  void put_head(const Response& response) override { client_.put_head(response); }
  void put(std::string_view bytes) override;
  void put_end(const Fields& trailers) override { client_.put_end(trailers); }
  Task<bool> flush() override { return client_.flush(); }
  void abort() override;
  bool gone() const override { return client_.gone(); }
  Event& changed() override { return client_.changed(); }

 private:
  bool read_header();
  Refusal end_frame();
  Refusal evaluate_message();

  Session& session_;
  Client& client_;
  const Request& handshake_;
  SecretSearch* search_;
  std::vector<Conditions> rules_;

  Chunk input_;
  std::string header_;
  bool in_payload_ = false;
  uint64_t left_ = 0;
  size_t unmasked_ = 0;
  std::string control_;  // A control frame, which may come in the middle of a message.
  HeldBytes frames_;
  HeldBytes message_;
  bool is_control_ = false;
  bool is_ready_ = false;  // One of the two has been handed on, and is dropped at the next take().
  Refusal refusal_;
  MessageEnds replies_{MessageEnds::Format::websocket};
  bool between_replies_ = true;
};

}  // namespace outgate
