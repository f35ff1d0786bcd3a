#include "proxy/pipeline/message_authorizer.hpp"

#include <fmt/format.h>

#include "http/websocket.hpp"
#include "net/job.hpp"
#include "proxy/pipeline/held_body.hpp"

namespace outgate {
namespace {

constexpr size_t kMaskSize = 4;
constexpr uint16_t kPolicyViolation = 1008;

}  // namespace

MessageAuthorizer::MessageAuthorizer(Session& session, Client& client, Request& handshake,
                                     const std::vector<const Rule*>& rules, SecretSearch* search)
    : session_(session),
      client_(client),
      handshake_(handshake),
      search_(search),
      frames_(session, HeldBody::kMaxSize, "a message"),
      message_(session, HeldBody::kMaxSize, "a message") {
  set_rules(rules);
  std::erase_if(handshake.fields,
                [](const Field& field) { return reads_as_field(field.name, "Sec-WebSocket-Extensions"); });
}

void MessageAuthorizer::set_rules(const std::vector<const Rule*>& rules) {
  rules_.clear();
  for (const Rule* rule : rules) rules_.push_back(rule->conditions);
}

// False while it is incomplete.
bool MessageAuthorizer::read_header() {
  const std::optional<FrameHead> head = FrameHead::parse(header_);
  if (!head) return false;
  left_ = head->length;
  is_control_ = head->is_control();
  if (!head->fits(!frames_.bytes().empty()) || head->mask.empty())
    refusal_ = unreadable("a WebSocket frame is compressed, or not well formed");
  if (!refusal_ && !is_control_) refusal_ = frames_.check_size(left_);
  if (!refusal_ && !is_control_) refusal_ = frames_.add(header_);
  control_ = is_control_ ? header_ : "";
  unmasked_ = 0;
  return true;
}

Refusal MessageAuthorizer::evaluate_message() {
  const Body body(message_.bytes(), &session_.issued());
  Refusal refusal;
  for (const Conditions& conditions : rules_) {
    refusal = evaluate_conditions(conditions, handshake_, &body).refusal;
    if (!refusal) break;
  }
  if (refusal || search_ == nullptr) return refusal;
  search_->read_whole(message_.bytes());
  return search_->refusal();
}

Refusal MessageAuthorizer::end_frame() {
  is_ready_ = FrameHead::parse(header_)->is_final();
  in_payload_ = false;
  header_.clear();
  if (!is_ready_ || is_control_) return {};
  Refusal refusal = evaluate_message();
  message_.clear();
  return refusal;
}

Chunk MessageAuthorizer::take() {
  if (std::exchange(is_ready_, false) && !is_control_) frames_.clear();
  while (!refusal_ && !is_ready_) {
    if (input_.is_nothing_yet()) input_ = client_.take();
    std::string_view& bytes = input_.bytes;
    if (bytes.empty() || input_.failed()) return {{}, input_.state};
    if (!in_payload_) {
      header_ += bytes.front();
      bytes.remove_prefix(1);
      in_payload_ = read_header();
    }
    if (!in_payload_ || refusal_) continue;

    const std::string_view part = bytes.substr(0, left_);
    bytes.remove_prefix(part.size());
    left_ -= part.size();
    if (is_control_) {
      control_ += part;
    } else if (!(refusal_ = frames_.add(part)) && !(refusal_ = message_.add(part))) {
      const std::string_view mask = std::string_view(header_).substr(header_.size() - kMaskSize);
      for (char& c : std::span(message_.bytes()).last(part.size()))
        c = static_cast<char>(c ^ mask[unmasked_++ % kMaskSize]);
    }
    if (left_ == 0 && !refusal_) refusal_ = end_frame();
  }
  if (refusal_) return {{}, Chunk::State::broken};
  return {is_control_ ? control_ : frames_.bytes()};
}

void MessageAuthorizer::put(std::string_view bytes) {
  between_replies_ = replies_.advance(bytes);
  client_.put(bytes);
}

void MessageAuthorizer::abort() {
  if (!refusal_) client_.abort();
}

Task<> MessageAuthorizer::say_why() {
  std::optional<bool> sent;
  if (between_replies_) {
    std::string payload;
    append_u16(payload, kPolicyViolation);
    payload += fmt::format("Outgate: {}: {}", describe(refusal_.reason).code, refusal_.detail)
                   .substr(0, FrameHead::kMaxControlLength - 2);
    client_.put(fmt::format("\x88{}{}", static_cast<char>(payload.size()), payload));
    client_.put_end({});
    sent = co_await with_timeout(session_.idle(), client_.flush());
  }
  if (sent != true) client_.abort();
}

}  // namespace outgate
