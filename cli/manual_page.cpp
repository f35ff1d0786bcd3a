#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/grammar.hpp"

namespace outgate {
namespace {

constexpr std::string_view kOpening = R"(.SH NAME
outgate \- an identity-aware egress proxy and DNS filter for sandboxes
.SH SYNOPSIS
.B outgate run
.RI [ OPTIONS ]
.B \-\-
.IR COMMAND ...
.br
.B outgate
.I SUBCOMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Outgate runs a command in a network namespace with no way out but Outgate.
It judges every attempt by host, path, method and the account behind the request's credential,
and records it before anything leaves.
Real secrets stay outside; the command gets placeholders.
.PP
With no policy and no
.BR \-\-allow ,
everything is denied.
.SH COMMANDS
)";

constexpr std::string_view kClosing = R"(.SH EXAMPLES
.EX
outgate run \-\-allow packages:npm \-\- npm install
outgate run \-\-credential anthropic \-\-allow service:anthropic \-\- claude
outgate run \-\-policy agent.yaml \-\-audit run.jsonl \-\- ./agent
outgate audit report run.jsonl
.EE
.SH FILES
.TP
.I ~/.local/state/outgate/
Audit logs, unless
.B \-\-audit
or
.B XDG_STATE_HOME
says otherwise.
.TP
.I /usr/share/outgate/policy.schema.json
The JSON Schema of a policy, for editors.
.SH SEE ALSO
The whole manual, with the policy's keys and what is not protected, starts at
.IR /usr/share/doc/outgate/README.md .
)";

std::string roff(std::string_view text) {
  return "\\&" +
         replace_all(replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq"), "`",
                     "\\(ga");
}

}  // namespace

std::string manual_page(const Grammar& root, std::string_view version) {
  std::string page =
      fmt::format(".TH OUTGATE 1 \"\" \"Outgate {}\" \"User Commands\"\n.ad l\n.nh\n{}", version, kOpening);
  for (const Grammar* command : root.all()) {
    page += fmt::format(".SS {}\n{}\n", command->path, roff(command->help));
    for (const Grammar::Option& option : command->options) {
      if (command != &root && is_one_of("--help", option.flags)) continue;
      page += fmt::format(".TP\n\\fB{}{}\\fI{}\\fR\n{}\n", roff(join(option.flags, ", ")),
                          option.flags.empty() || option.value.empty() ? "" : " ", roff(option.value),
                          roff(option.help));
    }
    if (!command->footer.empty()) page += fmt::format(".PP\n{}\n", roff(command->footer));
  }
  return page.append(kClosing);
}

}  // namespace outgate
