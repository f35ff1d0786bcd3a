#include "sandbox/fencer.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sandbox/setup.hpp"

namespace outgate {
namespace {

constexpr std::string_view kReady = "ready";
constexpr Duration kRaiseTime = std::chrono::seconds(30);

void raise_in(MessagePipe::Message request) {
  if (request.fds.size() != 2) return;
  const Fd& network = request.fds[0];
  const MessagePipe answers(std::move(request.fds[1]));
  const Halves halves = cut(request.text, "+");
  FencePlan plan{.is_attached = true, .guest = std::string(halves.after)};
  for (const std::string_view port : split_words(halves.before, " "))
    plan.forwarded.push_back(parse_port(port).value());
  try {
    if (!join_network(network.get()))
      fail_errno("cannot enter the namespace; run Outgate as its owner, or as root");
    require_no_way_out(plan.guest);
    raise_fence(plan, [&](FenceSockets sockets) { answers.send(kReady, std::move(sockets).to_list()); });
  } catch (const std::exception& error) {
    answers.send(error.what());
  }
}

}  // namespace

// It may outlast Outgate by a moment, and must not hold up whoever reads Outgate's stderr.
Fencer::Fencer()
    : helper_(
          "outgate-fencer", [] { dup2(STDOUT_FILENO, STDERR_FILENO); }, raise_in) {}

Task<FenceSockets> Fencer::raise(const Target& target, std::string guest, std::vector<uint16_t> forwarded) {
  if (!guest.empty() && !forwarded.empty())
    fail(
        "a guest's localhost never leaves it, so `forward` cannot work; give the server a name, by a rule "
        "with `to`");
  std::string request;
  for (const uint16_t port : forwarded) request += fmt::format("{} ", port);
  if (target.is_outgates_own())
    fail(
        "that is Outgate's own network namespace. If you gave a pid, its sandbox has none of its own, or it "
        "is now another process's");
  auto [mine, theirs] = MessagePipe::open();
  const std::array fds = {duplicate(target.network().get()), duplicate(theirs.fd())};
  if (!helper_.start(request + '+' + guest, fds)) fail_errno("cannot reach the helper that raises fences");
  theirs.close();
  co_await mine.until_readable(kRaiseTime);
  std::optional<MessagePipe::Message> answer = mine.receive(0);
  if (!answer) fail("the fence's set-up ended without a word");
  if (answer->text != kReady) fail("{}", answer->text);
  co_return FenceSockets::from_list(std::move(answer->fds));
}

}  // namespace outgate
