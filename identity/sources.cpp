#include "identity/sources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "identity/command.hpp"
#include "identity/grants.hpp"

namespace outgate {
namespace {

namespace fs = std::filesystem;

SecretValue read_text(const SecretSource& source, Asking asking) {
  SecretValue value;
  if (source.kind == SecretSource::Kind::env) {
    const auto set = std::ranges::find_if(
        source.words, [](const std::string& name) { return !environment_value(name).empty(); });
    if (set == source.words.end())
      fail("the variable {} is not set; export it before starting Outgate", join(source.words, " or "));
    value = {Secret(environment_value(*set)), *set};
  } else if (source.kind == SecretSource::Kind::file) {
    value.secret = Secret(read_file(source_file(source), kMaxSecretSize));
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
SecretValue read_signing_keys(const CredentialSpec& spec, Asking asking) {
  const SecretSource& source = spec.from;
  if (source.kind == SecretSource::Kind::env && source.words.size() > 1) {
    const auto variable = [&](size_t i) { return read_text({.words = {source.words[i]}}, asking).secret; };
    return {variable(1), "", std::string(variable(0).expose()), Secret(environment_value(source.words[2]))};
  }
  const Secret json = read_text(source, asking).secret;
  return {pick(json, source.pointer + "/SecretAccessKey"), "",
          std::string(pick(json, source.pointer + "/AccessKeyId").expose()),
          pick(json, source.pointer + "/SessionToken", false)};
}

SecretValue checked(SecretValue value) {
  value.check();
  return value;
}

SecretValue read_source(const SecretSource& source, Asking asking) {
  SecretValue value = read_text(source, asking);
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

SecretValue read_lasting(const RenewalSpec& spec) {
  SecretValue value = read_text(*spec.secret, Asking::at_launch);
  if (!spec.secret->pointer.empty()) value.secret = pick(value.secret, spec.secret->pointer);
  check_lasting_secret(spec, value.secret);
  return value;
}

SecretValue read_login(const RenewalSpec& spec) {
  const LoginFile file(spec);
  SecretValue value = file.tokens().value();
  value.placeholder = file.placeholder();
  return value;
}

}  // namespace

SecretValue read_credential(const CredentialSpec& spec, Asking asking) {
  return read_for(spec, [&] {
    try {
      return spec.login() != nullptr ? read_login(*spec.renewal)
             : spec.signs()          ? checked(read_signing_keys(spec, asking))
                                     : read_source(spec.from, asking);
    } catch (const Error& error) {
      if (spec.passed_over.empty()) throw;
      fail("{}. Or set {}", error.what(), spec.passed_over);
    }
  });
}

Secrets read_secrets(const Policy& policy) {
  Secrets secrets;
  for (const CredentialSpec& spec : policy.credentials) {
    if (spec.renewal && spec.renewal->secret)
      secrets.lasting[spec.name] = read_for(spec, [&] { return read_lasting(*spec.renewal); }).secret;
    if (spec.renewal && spec.login() == nullptr) continue;
    if (SecretValue value = read_credential(spec, Asking::at_launch); !value.secret.empty())
      secrets.credentials[spec.name] = std::move(value);
  }
  for (const VerifierSpec& spec : policy.verifiers) {
    if (!spec.client_secret) continue;
    secrets.verifiers[spec.name] =
        read_for(spec, [&] { return read_source(*spec.client_secret, Asking::at_launch); }).secret;
  }
  return secrets;
}

bool has_secret(const CredentialSpec& spec) {
  if (spec.login() != nullptr) return LoginFile::is_present(*spec.renewal);
  const SecretSource& source = spec.renewal ? *spec.renewal->secret : spec.from;
  if (source.kind == SecretSource::Kind::command) return is_on_path(source.words.front());
  if (source.kind == SecretSource::Kind::env)
    return !std::ranges::all_of(source.words, &std::string::empty, environment_value);
  const Secret text(read_small_file(source_file(source), kMaxSecretSize).value_or(""));
  return source.pointer.empty() ? !text.empty()
                                : !Json::parse(without_bom(text.expose())).at(source.pointer).is_null();
}

fs::path source_file(const SecretSource& source) {
  const std::string& path = source.words.front();
  return path.starts_with("~/") ? fs::path(environment_value("HOME") + path.substr(1))
                                : folder_of(source.named_in) / path;
}

std::vector<const SecretSource*> secret_sources(const Policy& policy) {
  std::vector<const SecretSource*> sources;
  sources.reserve(policy.credentials.size());
  for (const CredentialSpec& spec : policy.credentials) {
    if (!spec.renewal || spec.renewal->secret)
      sources.push_back(spec.renewal ? &*spec.renewal->secret : &spec.from);
  }
  for (const VerifierSpec& spec : policy.verifiers) {
    if (spec.client_secret) sources.push_back(&*spec.client_secret);
  }
  return sources;
}

}  // namespace outgate
