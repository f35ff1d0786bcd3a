#include <unistd.h>

#include "base/encoding.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/log_files.hpp"
#include "cli/progress_bar.hpp"
#include "policy/packages/parts.hpp"
#include "report/replay.hpp"
#include "report/report.hpp"
#include "report/suggestion.hpp"
#include "report/tail.hpp"

namespace outgate {
namespace {

bool wants_colour() {
  return isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() &&
         environment_value("TERM") != "dumb";
}

// Gives `work` the order to scan the command's logs, with a progress bar meanwhile.
template <typename Work>
auto with_logs(const AuditCommand& command, Work work, std::optional<AuditKey> key = std::nullopt) {
  ProgressBar bar;
  return work(Scan{.files = command.files,
                   .sessions = command.sessions,
                   .key = std::move(key),
                   .on_progress = std::bind_front(&ProgressBar::show, &bar)});
}

void warn_of(const Scanned& logs) {
  for (const Problem& problem : logs.problems) fmt::print(stderr, "outgate: {}\n", problem.where_and_what());
  if (logs.more_problems > 0) fmt::print(stderr, "outgate: and {} more\n", logs.more_problems);
}

int report(const AuditCommand& command) {
  const Report made = with_logs(command, make_report);
  print(command.verb == "list"     ? sessions_as_text(made, wants_colour())
        : command.format == "json" ? report_as_json(made)
        : command.format == "html" ? report_as_html(made)
                                   : report_as_text(made, wants_colour(), command.shows_details));
  warn_of(made.logs);
  return 0;
}

// Empty if the logs are intact and closed.
std::string first_fault(const Scanned& logs, const std::optional<std::string>& head) {
  for (const Problem& problem : logs.problems) {
    if (problem.kind != Problem::Kind::unknown) return problem.where_and_what();
  }
  if (logs.records == 0) return "there are no records";
  if (!logs.open_sessions.empty())
    return fmt::format(
        "the session `{}` has no end: the log was cut short, or Outgate was killed or is still running",
        printable(logs.open_sessions.front()));
  if (head && lower(*head) != logs.head)
    return fmt::format(
        "the last hash is {}, not that of --head: the log was rewritten, cut short or continued", logs.head);
  if (head && logs.chains > 1)
    return fmt::format("there are {} chains, and --head vouches only for the last; verify each by itself",
                       logs.chains);
  return "";
}

int verify(const AuditCommand& command) {
  if (command.head && !is_hex(lower(*command.head), 64)) fail("--head: a hash has 64 hex digits");
  std::optional<AuditKey> key;
  if (command.key)
    key = about("--key",
                [&] { return AuditKey::from_public_pem(read_file(*command.key, 64 * kKiB), *command.key); });
  const Scanned logs = with_logs(command, scan, key);
  if (const std::string fault = first_fault(logs, command.head); !fault.empty()) {
    print(fault + '\n');
    return 1;
  }
  warn_of(logs);
  print(fmt::format("intact and closed{}: {}{}, last hash {}\n", key ? ", and signed by " + key->id() : "",
                    count_of(logs.records, "record"),
                    logs.chains > 1 ? fmt::format(" in {} chains", logs.chains) : "", logs.head));
  return 0;
}

int suggest(const AuditCommand& command) {
  const Usage usage =
      with_logs(command, [&](Scan order) { return read_usage(std::move(order), command.is_for_refused); });
  print(suggest_policy(usage));
  warn_of(usage.logs);
  return 0;
}

int replay_logs(const AuditCommand& command) {
  if (command.policy.is_empty()) fail("name the policy to try, with --policy");
  const PolicyPtr policy = load_policy(command.policy).policy;
  const Replayed result = with_logs(command, [&](Scan order) { return replay(*policy, std::move(order)); });
  if (result.logs.records == 0) fail("there are no records to replay");
  print(result.text);
  warn_of(result.logs);
  return result.changes > 0 ? 1 : 0;
}

int tail_logs(const AuditCommand& command) {
  for (const std::string& kind : command.kinds) {
    if (!is_one_of(kind, kCrossingKinds))
      fail("--kind: `{}` is not known; {}", kind, suggest_among(kind, kCrossingKinds));
  }
  Tail order{command.files, command.sessions,      command.decision, command.kinds, {},
             command.lines, !command.stops_at_end, wants_colour()};
  for (const std::string& host : command.hosts) order.hosts.emplace_back(lower(host), Glob::kNoSeparator);
  tail(order);
  return 0;
}

}  // namespace

int audit(const AuditCommand& given) {
  AuditCommand command = given;
  command.files = find_logs(given);
  if (command.verb == "report" || command.verb == "list") return report(command);
  if (command.verb == "verify") return verify(command);
  if (command.verb == "suggest") return suggest(command);
  return command.verb == "replay" ? replay_logs(command) : tail_logs(command);
}

}  // namespace outgate
