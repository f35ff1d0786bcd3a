// What a policy that came with a repository would be trusted with.
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "policy/load/compose.hpp"
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

std::string in_words(const SecretSource& source) {
  return source.kind == SecretSource::Kind::command ? "runs `" + join(source.words, " ") + '`'
         : source.kind == SecretSource::Kind::file  ? "reads the file " + source.words.front()
                                                    : "reads the variable " + join(source.words, " or ");
}

std::string in_words(const CredentialSpec& spec) {
  std::vector<std::string> steps, hosts;
  if (spec.login() != nullptr) steps.push_back("reads the login in " + join(spec.login()->files, " or "));
  if (!spec.renewal || spec.renewal->secret)
    steps.push_back(in_words(spec.renewal ? *spec.renewal->secret : spec.from));
  if (spec.renewal) hosts.push_back(spec.renewal->url.destination.authority());
  std::ranges::transform(spec.hosts, std::back_inserter(hosts), &HostPattern::text);
  return fmt::format("{}, for {}", join(steps, " and "),
                     hosts.empty() ? "the hosts of its rules" : join(hosts, ", "));
}

// Each entry is read by itself, so that one which is taken only on some machines is listed too.
std::vector<std::string> uses_of(const Composition& all) {
  std::vector<std::string> lines;
  const auto add = [&](const Node& node, const std::string& text) {
    lines.push_back(node.location() + ": " + text);
  };
  Definitions known;
  for (const Node& node : all.providers) known.add_provider(node);
  for (const std::vector<Node>* nodes : {&all.credentials, &all.profile_credentials}) {
    for (const Node& node : *nodes) {
      for (const Node& item : node.items()) {
        if (item.is_map()) add(item, in_words(read_credential(item, known, true)));
      }
    }
  }
  for (const Node& node : all.verifiers) {
    if (const VerifierSpec spec = read_verifier(node, true); spec.client_secret)
      add(node, fmt::format("{}, for {}", in_words(*spec.client_secret), spec.url->destination.authority()));
  }
  for (const Node& node : all.approvals) {
    if (node.key() != "timeout")
      add(node, (node.key() == "notify" ? "runs " : "takes approvals from ") + node.to_yaml());
  }
  for (const Node& node : all.forward) add(node, "opens this machine's port " + node.to_yaml());
  const auto add_keys = [&](const std::vector<Node>& maps, std::string_view keys) {
    for (const Node& map : maps) {
      for (const std::string_view key : split_words(keys, " ")) {
        const Node* value =
            map.is_map() && !map.file_name().starts_with(kProfilePrefix) ? map.find(key) : nullptr;
        if (value != nullptr) add(*value, fmt::format("has `{}: {}`", key, value->to_yaml()));
      }
    }
  };
  add_keys(all.allow, "tunnel addresses to unsafe_wildcard");
  add_keys(all.ask, "tunnel addresses to unsafe_wildcard");
  add_keys(all.files, "writable nested_sandboxes");
  add_keys(all.environment, "set");
  return lines;
}

}  // namespace

std::string describe_trust(const std::string& file) {
  std::string text;
  try {
    PolicyReader reader;
    if (std::error_code error; !std::filesystem::is_regular_file(file, error))
      fail("it is not a regular file");
    PolicyInputs inputs{reader.read("", file).text, file};
    for (const std::string& line :
         uses_of(compose(inputs, {.policy = std::bind_front(&PolicyReader::read, &reader)})))
      text += "  " + printable(line, 64 * kKiB) + '\n';
  } catch (const Error& error) {
    return fmt::format("It cannot be read as a policy, so do not use it as one: {}\n",
                       printable(error.what(), 1000));
  }
  return text.empty()
             ? "It runs no command and reads no secret. If it came with the repository, read its rules too.\n"
             : "If it came with the repository, read it before you use it. It:\n" + text;
}

}  // namespace outgate
