#include "cli/refresher.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "identity/sources.hpp"
#include "net/job.hpp"
#include "net/loop.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxValueSize = kMiB;

// A value can be longer than a message, so it comes in a file in memory. None of its parts has a line break.
void send_value(const MessagePipe& pipe, const SecretValue& value) {
  const Fd file(memfd_create("secret", MFD_CLOEXEC));
  const Secret text(
      fmt::format("{}\n{}\n{}", value.secret.expose(), value.key_id, value.session_token.expose()));
  if (!file || !write_all(file.get(), text.expose())) fail_errno("cannot pass a secret on");
  lseek(file.get(), 0, SEEK_SET);
  pipe.send("value", {&file, 1});
}

SecretValue take_value(const CredentialSpec& spec, const std::optional<MessagePipe::Message>& answer) {
  if (!answer) fail("{}: the helper that reads `{}` has stopped", spec.location, spec.name);
  if (answer->fds.empty()) fail("{}", answer->text);
  const Secret text(read_all(answer->fds.front().get(), kMaxValueSize, "a secret"));
  const Halves first = cut(text.expose(), "\n"), rest = cut(first.after, "\n");
  return {Secret(std::string(first.before)), "", std::string(rest.before), Secret(std::string(rest.after))};
}

void read_when_asked(const MessagePipe& pipe, const CredentialSpec& spec,
                     const std::filesystem::path& folder) {
  Helper::close_other_descriptors(pipe, Helper::Stdio::kept);
  // It ends when the pipe does. Signals for the whole group are Outgate's to handle.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  while (pipe.receive()) {
    try {
      send_value(pipe, read_credential(spec, folder, Asking::unattended));
    } catch (const Error& error) {
      pipe.send(error.what());
    }
  }
}

}  // namespace

Refresher::Reader::Reader(const CredentialSpec& credential, const std::filesystem::path& folder)
    : spec(credential), helper([&](const MessagePipe& pipe) { read_when_asked(pipe, credential, folder); }) {}

Refresher::Refresher(PolicyPtr policy, const std::filesystem::path& folder) : policy_(std::move(policy)) {
  for (const CredentialSpec& spec : policy_->credentials) {
    if (spec.refresh) readers_.emplace_back(spec, folder);
  }
}

Task<> Refresher::keep_fresh(const Reader& reader, const OnReading& on_reading, const OnFailure& on_failure) {
  const MessagePipe& pipe = reader.helper.pipe();
  for (bool is_asked = false;;) {
    co_await sleep_for(reader.spec.refresh.value());
    // A question that went unanswered is still the helper's to answer.
    if (!is_asked) pipe.send("read");
    is_asked = true;
    const bool has_answer = co_await pipe.until_readable(2 * kCommandTime);
    try {
      if (!has_answer) fail("{}: reading `{}` takes too long", reader.spec.location, reader.spec.name);
      is_asked = false;
      SecretValue value = take_value(reader.spec, pipe.receive(0));
      co_await on_reading(reader.spec.name, std::move(value));
    } catch (const Error& error) {
      on_failure(fmt::format("{}; the last value stays in use", error.what()));
    }
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a task outlives its caller's arguments.
Task<> Refresher::serve(OnReading on_reading, OnFailure on_failure) {
  JobSet jobs;
  for (const Reader& reader : readers_) jobs.spawn(keep_fresh(reader, on_reading, on_failure));
  while (jobs.size() > 0) co_await jobs.shrunk().wait();
}

}  // namespace outgate
