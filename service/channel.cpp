#include "service/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxInline = 8000;
constexpr size_t kMaxBodySize = 256 * kMiB;

}  // namespace

Envelope envelope_with(std::string verb, std::string body, Fd fd) {
  Envelope envelope{std::move(verb), std::move(body)};
  envelope.fds.push_back(std::move(fd));
  return envelope;
}

std::pair<Fd, Fd> Channel::open() {
  const auto [one, other] = MessagePipe::open();
  return {duplicate(one.fd()), duplicate(other.fd())};
}

std::optional<Envelope> Channel::ask(Envelope question, Duration timeout) const {
  return send(std::move(question)) ? receive(timeout) : std::nullopt;
}

// `ID VERB BODY`; or `ID VERB`, with the body in the last descriptor.
bool Channel::send(Envelope envelope) const {
  std::string text = fmt::format("{} {}", envelope.id, envelope.verb);
  if (envelope.body.size() <= kMaxInline) {
    text.append(" ").append(envelope.body);
  } else {
    const Fd& file = envelope.fds.emplace_back(memfd_create("outgate", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), envelope.body) || lseek(file.get(), 0, SEEK_SET) != 0) return false;
  }
  return pipe_.send(text, envelope.fds);
}

std::optional<Envelope> Channel::receive(Duration timeout) const {
  std::optional<MessagePipe::Message> message =
      pipe_.receive(static_cast<int>(timeout / std::chrono::milliseconds(1)));
  if (!message) return std::nullopt;
  const Halves id = cut(message->text, " "), verb = cut(id.after, " ");
  Envelope envelope{std::string(verb.before), std::string(verb.after), std::move(message->fds),
                    parse_unsigned(id.before).value_or(0)};
  if (verb.found) return envelope;
  // Only a file in memory has seals. Reading any other could wait for ever.
  if (envelope.fds.empty() || fcntl(envelope.fds.back().get(), F_GET_SEALS) < 0) return std::nullopt;
  try {
    envelope.body = read_all(envelope.fds.back().get(), kMaxBodySize, "a message");
  } catch (const Error&) {
    return std::nullopt;
  }
  envelope.fds.pop_back();
  return envelope;
}

bool Channel::has_room() const {
  pollfd wait{.fd = pipe_.fd(), .events = POLLOUT};
  return poll(&wait, 1, 0) == 1;
}

void Channel::shut() const { shutdown(pipe_.fd(), SHUT_RDWR); }

Task<std::optional<Envelope>> Channel::next() {
  if (!readiness_) readiness_.emplace(pipe_.fd(), [this](Readiness::For /*what*/) { readable_.notify(); });
  // It waits even if something has come, so that a peer which never stops sending gets one message in a turn.
  pollfd wait{.fd = pipe_.fd(), .events = POLLIN};
  do {
    readiness_->expect(Readiness::For::reading);
    co_await readable_.wait();
  } while (poll(&wait, 1, 0) != 1);
  co_return receive({});
}

}  // namespace outgate
