#include "identity/sources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "identity/command.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

SecretValue read_text(const SecretSource& source, const fs::path& folder, Asking asking) {
  SecretValue value;
  if (source.kind == SecretSource::Kind::env) {
    const auto set = std::ranges::find_if(
        source.words, [](const std::string& name) { return !environment_value(name).empty(); });
    if (set == source.words.end())
      fail("the variable {} is not set; export it before starting Outgate", join(source.words, " or "));
    value = {Secret(environment_value(*set)), *set};
  } else if (source.kind == SecretSource::Kind::file) {
    value.secret = Secret(read_file(source_file(source, folder), kMaxSecretSize));
  } else {
    value.secret = Secret(run_command(source.words, asking));
  }
  std::string_view text = value.secret.expose();
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) fail("it is in UTF-16; save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  value.secret = Secret(std::string(trim(text)));
  return value;
}

Secret pick(const Secret& json, const std::string& pointer, bool required = true) {
  const Json document = Json::parse(json.expose());
  if (!document) fail("its source does not give JSON");
  Secret value(document.at(pointer).text());
  if (required && value.empty()) fail("its JSON has no text at {}", pointer);
  return value;
}

// From AWS's usual variables, or from the JSON that a credential_process prints.
SecretValue read_signing_keys(const CredentialSpec& spec, const fs::path& folder, Asking asking) {
  const SecretSource& source = spec.from;
  if (source.kind == SecretSource::Kind::env && source.words.size() > 1) {
    const auto variable = [&](size_t i) {
      return read_text({.words = {source.words[i]}}, folder, asking).secret;
    };
    return {variable(1), "", std::string(variable(0).expose()), Secret(environment_value(source.words[2]))};
  }
  const Secret json = read_text(source, folder, asking).secret;
  return {pick(json, source.pointer + "/SecretAccessKey"), "",
          std::string(pick(json, source.pointer + "/AccessKeyId").expose()),
          pick(json, source.pointer + "/SessionToken", false)};
}

SecretValue checked(SecretValue value) {
  value.check();
  return value;
}

SecretValue read_source(const SecretSource& source, const fs::path& folder, Asking asking) {
  SecretValue value = read_text(source, folder, asking);
  if (!source.pointer.empty()) value.secret = pick(value.secret, source.pointer);
  return checked(std::move(value));
}

template <typename Spec, typename Read>
SecretValue read_for(const Spec& spec, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("{}: cannot get the secret of `{}`: {}", spec.location, spec.name, error.what());
  }
}

}  // namespace

SecretValue read_credential(const CredentialSpec& spec, const fs::path& folder, Asking asking) {
  return read_for(spec, [&] {
    return spec.signs() ? checked(read_signing_keys(spec, folder, asking))
                        : read_source(spec.from, folder, asking);
  });
}

Secrets read_secrets(const Policy& policy, const fs::path& folder) {
  Secrets secrets;
  for (const CredentialSpec& spec : policy.credentials)
    secrets.credentials[spec.name] = read_credential(spec, folder, Asking::at_launch);
  for (const VerifierSpec& spec : policy.verifiers) {
    if (!spec.client_secret) continue;
    secrets.verifiers[spec.name] =
        read_for(spec, [&] { return read_source(*spec.client_secret, folder, Asking::at_launch); }).secret;
  }
  return secrets;
}

fs::path source_file(const SecretSource& source, const fs::path& folder) {
  const std::string& path = source.words.front();
  return path.starts_with("~/") ? fs::path(environment_value("HOME") + path.substr(1)) : folder / path;
}

std::vector<const SecretSource*> secret_sources(const Policy& policy) {
  std::vector<const SecretSource*> sources;
  sources.reserve(policy.credentials.size());
  for (const CredentialSpec& spec : policy.credentials) sources.push_back(&spec.from);
  for (const VerifierSpec& spec : policy.verifiers) {
    if (spec.client_secret) sources.push_back(&*spec.client_secret);
  }
  return sources;
}

}  // namespace outgate
