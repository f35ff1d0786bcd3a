#include "report/words.hpp"

#include <fmt/format.h>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace outgate {

std::string brief(const Crossing& crossing) {
  if (crossing.is_tally()) return "further traffic, only counted";
  if (crossing.kind == CrossingKind::dns && !crossing.host.empty()) {
    const bool is_usual = is_word_of(crossing.qtype, "A AAAA HTTPS");
    return printable(fmt::format("{}lookup of {}", is_usual ? "" : crossing.qtype + ' ', crossing.host));
  }
  const bool is_http = crossing.scheme != Scheme::opaque;
  const std::string verb = !crossing.method.empty() ? crossing.method : crossing.qtype + crossing.protocol;
  const bool shows_port = crossing.port != 0 && !(is_http && crossing.port == default_port(crossing.scheme));
  const std::string text = fmt::format("{}{}{}{}{}{}", verb, verb.empty() ? "" : " ",
                                       crossing.scheme == Scheme::http ? "http://" : "", crossing.host,
                                       shows_port ? fmt::format(":{}", crossing.port) : "", crossing.path);
  return text.empty() ? "(unreadable)" : printable(text);
}

std::string secrets_text(const FoundSecrets& secrets) {
  if (secrets.kinds.empty()) return "";
  return printable(fmt::format("{} in {}", join(secrets.kinds, ", "),
                               secrets.part == "target"   ? "the URL"
                               : secrets.part == "header" ? "a header"
                                                          : "the body"));
}

std::string account_of(const Crossing& crossing) {
  if (crossing.kind == CrossingKind::lookup) return "(outgate)";
  if (crossing.kind == CrossingKind::inbound) return "(inbound)";
  if (!crossing.identity) return crossing.kind == CrossingKind::http ? "anonymous" : "(unseen)";
  const Identity& who = *crossing.identity;
  switch (who.kind) {
    case Identity::Kind::credential: return printable(who.name);
    case Identity::Kind::account: return printable(who.name + ':' + who.account);
    case Identity::Kind::foreign: return printable("foreign:" + who.fingerprint);
    case Identity::Kind::anonymous: break;
  }
  return "anonymous";
}

std::string grouped(uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string inked(Ink ink, std::string_view text, bool has_colour) {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33};
  if (!has_colour || ink == Ink::plain) return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", kCodes.at(static_cast<size_t>(ink)), text);
}

}  // namespace outgate
