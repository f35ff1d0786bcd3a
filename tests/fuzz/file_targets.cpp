// The files that Outgate reads: policies, lockfiles and audit logs.
#include <sys/mman.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "policy/load/assemble.hpp"
#include "policy/match/secret_scanner.hpp"
#include "policy/operations/s3_keys.hpp"
#include "policy/packages/lockfile.hpp"
#include "policy/validate/validate.hpp"
#include "report/replay.hpp"
#include "report/report.hpp"
#include "report/suggestion.hpp"
#include "tests/fuzz/targets.hpp"

namespace outgate {
namespace {

// An Error is a proper answer to a bad file. Anything else that is thrown is a fault.
template <typename Work>
void may_refuse(Work work) {
  try {
    work();
  } catch (const Error& error) {
    insist(error.what()[0] != '\0', "an error names its cause");
  }
}

const HostFacts kHost{[](const Ecosystem&) { return std::vector<std::string>{"https://mirror.test/"}; },
                      [](const std::string&, const std::string&) { return std::string("a==1\n"); }};

void policy(std::string_view input) {
  may_refuse([&] {
    PolicyInputs inputs{std::string(input)};
    find_weakened_rules(*assemble_policy(inputs, kHost));
  });
  for (const Ecosystem* ecosystem : {&kNpm, &kPypi})
    may_refuse([&] { Pins::parse(*ecosystem, input, "lock"); });
}

void audit_log(std::string_view input) {
  static const Policy next(
      read_policy("allow: [GET *.api.test/a/**, packages:pypi, git:git.test/a/b]", "next"));
  const Fd file(memfd_create("log", MFD_CLOEXEC));
  insist(write_all(file.get(), input), "the input can be stored");
  const Scan order{{fmt::format("/proc/self/fd/{}", file.get())}};
  may_refuse([&] {
    const Report report = make_report(order);
    insist(static_cast<bool>(Json::parse(report_as_json(report))), "the JSON report is JSON");
    insist(!contains(report_as_text(report, false, true), "\x1b"), "a log cannot steer a terminal");
    insist(!contains(report_as_html(report), "<evil"), "a log cannot add to a page");
    replay(next, order);
    for (const bool is_of_refused : {false, true}) suggest_policy(read_usage(order, is_of_refused));
  });
}

// The first byte says where the text is cut.
void secrets(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1, 900);
  const size_t at = std::min<size_t>(static_cast<unsigned char>(input.front()), text.size());
  SecretScanner whole([](std::string_view) { return false; }), pieces = whole;
  whole.feed(text, true);
  pieces.feed(text.substr(0, at), false);
  pieces.feed(text.substr(at), true);
  insist(whole.kinds().empty() || !pieces.kinds().empty(), "a cut hides no secret");
  insist(!pieces.kinds().empty() || pieces.cleared() == text.size(), "a clean text is cleared whole");
}

void batch_delete(std::string_view input) {
  for (const std::string& key : keys_to_delete(input).value_or(std::vector<std::string>()))
    insist(!key.empty() && key.size() <= 1024, "a key has a size that S3 takes");
}

std::string fixture(const std::string& name) { return read_file(OUTGATE_FIXTURES "/" + name, kMiB); }

}  // namespace

std::vector<FuzzTarget> file_targets() {
  const std::string start =
      R"({"v":1,"seq":1,"time":"2026-01-01T00:00:00.000Z","session":"<evil","type":"crossing","id":1,)";
  return {
      {"secrets", secrets, {"\x09see AKIAMADEUPMADEUP2345, or QUtJQU1BREVVUE1BREVVUDIzNDUg%0A"}},
      {"batch_delete",
       batch_delete,
       {"<Delete><Object><Key>a&amp;b</Key></Object><Quiet>true</Quiet></Delete>"}},
      {"policy",
       policy,
       {fixture("policy-1.yaml"),
        "allow:\n- &a {packages: pypi, only: [a*], min_age: 7d, lockfile: l}\n- *a\n",
        "allow:\n- {git: g.test/a/*, push: refs/heads/*}\n- service:openai\n",
        R"({"allow": [{"host": "*.a.test", "graphql": "mutation:a*"}, "GET,put http://[::2]:8/a/**"], "limits": {"audit": "1.5 GiB"}})",
        R"({"packages": {"node_modules/a": {"version": "1.0.0"}}, "dependencies": {"b": {"version": "npm:c@1"}}})",
        "a[b]==1.0 ; x \\\n --hash=a # c\n"}},
      {"log",
       audit_log,
       {fixture("audit-1.jsonl"),
        start +
            R"("kind":"http","verdict":"allow","observed":true,"scheme":"https","host":"a.api.test","port":443,"method":"GET","path":"/simple/<evil\u001b/"})",
        start +
            R"("kind":"dns","verdict":"deny","reason":"host_not_allowed","detail":"<evil","host":"<evil.a.test","qtype":"TXT","count":2})"}}};
}

}  // namespace outgate
