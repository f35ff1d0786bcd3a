#include "service/api_input.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "policy/yaml/units.hpp"
#include "session/session.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxPolicySize = 4 * kMiB;
constexpr size_t kMaxSecretSize = 64 * kKiB;
constexpr size_t kMaxFragments = 4;
constexpr size_t kMaxRuleSize = 4 * kKiB;
constexpr size_t kMaxAddedRules = 10000;
constexpr size_t kMaxLabelsSize = 4 * kKiB;

void permit_keys(const Json& object, std::string_view what, std::initializer_list<std::string_view> keys) {
  if (!object.is_object()) fail("{} must be a JSON object", what);
  for (const auto& [key, value] : object.members()) {
    if (!is_one_of(key, keys))
      fail("`{}` is not a key of {}; {}", printable(key, 40), what, suggest_among(key, keys));
  }
}

Json parse_body(std::string_view body) {
  Json::Fault fault{};
  Json root = Json::parse_strictly(body, fault);
  if (!root) fail("the body {}", fault == Json::Fault::repeated_key ? "repeats a key" : "is not valid JSON");
  return root;
}

// Empty if it is missing.
std::string text_at(const Json& object, std::string_view key) {
  const Json value = object[key];
  if (!value.is_null() && (value.view().empty() || contains(value.view(), {"\0", 1})))
    fail("`{}` must be a string that is not empty", key);
  return value.text();
}

std::vector<std::string> texts_of(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.items()) texts.push_back(item.text());
  return texts;
}

std::string decoded(const Json& value) {
  const std::optional<std::string> bytes = base64_decode(value.view());
  if (!bytes || !value.is_string()) fail("a file under `resolved` is not in Base64");
  return *bytes;
}

template <typename Map, typename Write>
std::string json_map(const Map& map, Write write) {
  JsonObject object;
  for (const auto& [key, value] : map) object.raw(key, write(value));
  return object.done();
}

std::string json_texts(const std::vector<std::string>& texts) { return json_array(texts, JsonObject::quote); }
std::string encoded(const std::string& bytes) { return '"' + base64_encode(bytes) + '"'; }

constexpr auto kLists = std::to_array<std::pair<std::string_view, std::vector<std::string> PolicyInputs::*>>(
    {{"allow", &PolicyInputs::allow},
     {"deny", &PolicyInputs::deny},
     {"ask", &PolicyInputs::ask},
     {"credentials", &PolicyInputs::providers},
     {"forward", &PolicyInputs::forwards},
     {"include", &PolicyInputs::includes},
     {"hide", &PolicyInputs::hidden},
     {"read_only", &PolicyInputs::read_only},
     {"writable", &PolicyInputs::writable}});

void read_resolved(const Json& resolved, PolicyInputs& inputs) {
  permit_keys(resolved, "`resolved`",
              {"name", "file", "allow", "deny", "credentials", "observe", "registries", "lockfiles",
               "forward", "unlisted", "include", "files", "choices", "hide", "read_only", "writable", "ask"});
  for (const auto& [key, list] : kLists) inputs.*list = texts_of(resolved[key]);
  inputs.unlisted = text_at(resolved, "unlisted");
  inputs.name = text_at(resolved, "name");
  inputs.text = decoded(resolved["file"]);
  inputs.observes = resolved["observe"].boolean() == true;
  for (const auto& [name, urls] : resolved["registries"].members())
    inputs.registries.emplace(name, texts_of(urls));
  for (const auto& [path, text] : resolved["lockfiles"].members())
    inputs.lockfiles.emplace(path, decoded(text));
  for (const auto& [key, file] : resolved["files"].members())
    inputs.files.emplace(key, PolicyFile{text_at(file, "name"), decoded(file["file"])});
  for (const auto& [name, index] : resolved["choices"].members()) inputs.choices.emplace(name, index.count());
}

UpdateRequest assemble(PolicyInputs inputs) {
  if (inputs.text.size() > kMaxPolicySize) fail("a policy has 4 MiB at most");
  const HostFacts none{[](const Ecosystem&) -> std::vector<std::string> {
                         fail("the API asks no client; name it in the policy");
                       },
                       [](const std::string& /*named_in*/, const std::string& path) -> std::string {
                         fail("the API reads no file; send {} under `lockfiles`", path);
                       }};
  PolicyPtr policy = assemble_policy(inputs, none);
  // With sources it comes from the command line, which applies these itself or has refused them.
  if (!inputs.has_sources) reject_sandbox_keys(policy->sandbox);
  return {std::move(policy), {}, std::make_shared<const PolicyInputs>(std::move(inputs))};
}

SecretValue read_secret(const Json& given) {
  if (!given.is_string())
    permit_keys(given, "a secret",
                {"value", "variable", "AccessKeyId", "SecretAccessKey", "SessionToken", "Version",
                 "Expiration", "fragments", "placeholder"});
  SecretValue value{
      Secret(given.is_string() ? given.text() : text_at(given, given["value"] ? "value" : "SecretAccessKey")),
      text_at(given, "variable"), text_at(given, "AccessKeyId"), Secret(text_at(given, "SessionToken"))};
  value.secret = Secret(std::string(trim(value.secret.expose())));
  if (value.secret.expose().size() > kMaxSecretSize) fail("it is larger than 64 KiB");
  for (const Json& fragment : given["fragments"].items()) value.fragments.emplace_back(fragment.text());
  value.placeholder = text_at(given, "placeholder");
  if (value.fragments.size() > kMaxFragments || !std::ranges::all_of(value.placeholder, is_visible))
    fail("its `fragments` or `placeholder` are not what Outgate sends");
  value.check();
  return value;
}

void read_policy_and_secrets(const Json& root, UpdateRequest& asked) {
  const Json policy = root["policy"], resolved = root["resolved"];
  if (!policy.is_null() && !policy.is_string() && !policy.is_object())
    fail("`policy` must be an object, or YAML text");
  PolicyInputs inputs{.text = policy.is_object() ? policy.dump() : policy.text(),
                      .has_sources = static_cast<bool>(resolved)};
  for (const auto& [path, text] : root["lockfiles"].members()) inputs.lockfiles.emplace(path, text.text());
  if (resolved) read_resolved(resolved, inputs);
  asked = assemble(std::move(inputs));

  if (!root["secrets"].is_null() && !root["secrets"].is_object())
    fail("`secrets` must map each credential's name to its secret");
  for (const auto& entry : root["secrets"].members()) {
    const std::string name(entry.first);
    const SecretValue value = about(fmt::format("the secret of `{}`", printable(name, 40)),
                                    [&] { return read_secret(entry.second); });
    const VerifierSpec* verifier = asked.policy->verifier(name);
    if (verifier != nullptr && verifier->client_secret) asked.secrets.verifiers[name] = value.secret;
    if (asked.policy->credential(name) != nullptr) asked.secrets.credentials[name] = value;
    if (!asked.secrets.verifiers.contains(name) && !asked.secrets.credentials.contains(name))
      fail("`secrets` has `{}`, which the policy does not name", printable(name, 40));
  }
}

}  // namespace

UpdateRequest read_first_policy(std::string_view body) {
  UpdateRequest asked;
  read_policy_and_secrets(parse_body(body), asked);
  for (const CredentialSpec& spec : asked.policy->credentials) {
    if (!asked.secrets.credentials.contains(spec.name) && !spec.renewal)
      fail("`secrets` lacks the credential `{}`", spec.name);
  }
  return asked;
}

CreateRequest read_create_request(std::string_view body) {
  Json root = parse_body(body);
  permit_keys(root, "a session",
              {"name", "policy", "secrets", "lockfiles", "resolved", "labels", "audit", "ttl", "listen", "ca",
               "command", "folder"});
  CreateRequest asked;
  asked.name = root["name"].is_null() ? generate_session_name() : text_at(root, "name");
  check_session_name(asked.name);
  for (const auto& [key, text] : {std::pair{"command", &asked.command}, {"folder", &asked.folder}}) {
    *text = root[key].view();
    if ((!root[key].is_null() && !root[key].is_string()) || text->size() > kMaxLabelsSize)
      fail("`{}` must be a string of 4 KiB at most", key);
  }
  if (const Json labels = root["labels"]; !labels.is_null()) {
    if (!labels.is_object() ||
        !labels.all_of([](std::string_view, const Json& value) { return value.is_string(); }))
      fail("`labels` must map names to strings");
    asked.labels = ascii_json(labels.dump());
    if (asked.labels.size() > kMaxLabelsSize) fail("`labels` has 4 KiB at most");
  }
  asked.audit = text_at(root, "audit");
  if (!asked.audit.empty() && asked.audit != "-" && !asked.audit.starts_with('/'))
    fail("`audit` must be an absolute path");
  if (const Json ttl = root["ttl"]; !ttl.is_null())
    asked.ttl = about("`ttl`", [&] {
      return parse_duration(ttl.number() ? fmt::format("{:f}s", *ttl.number()) : ttl.text());
    });
  asked.listen = text_at(root, "listen");
  if (const Json ca = root["ca"]; !ca.is_null()) {
    permit_keys(ca, "`ca`", {"cert", "key"});
    asked.authority = Authority::from_pem({"`ca.cert`", Secret(text_at(ca, "cert"))},
                                          {"`ca.key`", Secret(text_at(ca, "key"))}, wall_now());
    root.keep_members([](std::string_view key, const Json& /*value*/) { return key != "ca"; });
  }
  asked.for_worker = asked.authority ? root.dump() : std::string(body);
  return asked;
}

UpdateRequest read_update_request(std::string_view body) {
  UpdateRequest asked;
  if (const Json root = Json::parse(body); root["policy"] || root["resolved"]) {
    permit_keys(parse_body(body), "an update", {"policy", "secrets", "lockfiles", "resolved"});
    read_policy_and_secrets(root, asked);
  } else {
    if (trim(body).empty()) fail("the body is empty; to deny everything, send `allow: []`");
    asked = assemble({.text = std::string(body), .has_sources = false});
  }
  return asked;
}

UpdateRequest read_rules_request(std::string_view body, PolicyInputs inputs) {
  const Json root = parse_body(body);
  permit_keys(root, "new rules", {"allow", "deny", "registries"});
  if (root["allow"].is_null() && root["deny"].is_null()) fail("give `allow` or `deny`");
  for (const auto& [key, list] : {std::pair{"allow", &inputs.allow}, {"deny", &inputs.deny}}) {
    if (root[key].is_null()) continue;
    for (const Json& rule : root[key].items()) {
      if (!rule.is_string() || rule.view().size() > kMaxRuleSize ||
          std::ranges::any_of(rule.view(), is_control))
        fail("`{}` takes rules in the short form, each on one line of 4 KiB at most", key);
      add_once(*list, rule.text());
      if (list->size() > kMaxAddedRules)
        fail("a session takes {} such rules at most; give it a new policy", kMaxAddedRules);
    }
  }
  for (const auto& [name, urls] : root["registries"].members())
    inputs.registries.emplace(name, texts_of(urls));
  return assemble(std::move(inputs));
}

AnswerRequest read_answer_request(std::string_view body) {
  const Json root = parse_body(body);
  permit_keys(root, "an answer", {"verdict", "for"});
  const std::string verdict = text_at(root, "verdict"), span = text_at(root, "for");
  if (!is_word_of(verdict, "allow deny")) fail("`verdict` must be allow or deny");
  if (!span.empty() && !is_word_of(span, "once session")) fail("`for` must be once or session");
  return {verdict == "allow", span == "session"};
}

AttachRequest read_attach_request(std::string_view body) {
  const Json root = parse_body(body);
  permit_keys(root, "an attachment", {"pid", "netns", "guest"});
  AttachRequest asked{parse_unsigned(root["pid"].text()), text_at(root, "netns"), text_at(root, "guest")};
  if (root["pid"].is_null() == asked.netns.empty()) fail("give one of `pid` and `netns`");
  if (asked.netns.empty() && (asked.pid.value_or(0) == 0 || !root["pid"].number()))
    fail("`pid` must be a whole number above zero");
  if (!asked.pid && !asked.netns.starts_with('/')) fail("`netns` must be an absolute path");
  return asked;
}

std::string resolved_json(const PolicyInputs& inputs) {
  JsonObject out;
  out.text("name", inputs.name).raw("file", encoded(inputs.text)).flag("observe", inputs.observes);
  out.raw("registries", json_map(inputs.registries, json_texts))
      .raw("lockfiles", json_map(inputs.lockfiles, encoded));
  // A key that has nothing is left out, so that an older daemon takes what it can serve.
  for (const auto& [key, list] : kLists) {
    if (!(inputs.*list).empty()) out.raw(key, json_texts(inputs.*list));
  }
  if (!inputs.unlisted.empty()) out.text("unlisted", inputs.unlisted);
  const auto file = [](const PolicyFile& one) {
    return JsonObject().text("name", one.name).raw("file", encoded(one.text)).done();
  };
  if (!inputs.files.empty()) out.raw("files", json_map(inputs.files, file));
  if (!inputs.choices.empty())
    out.raw("choices", json_map(inputs.choices, [](uint64_t index) { return std::to_string(index); }));
  return out.done();
}

std::string secret_json(const SecretValue& value) {
  JsonObject out;
  out.text("value", value.secret.expose());
  if (!value.variable.empty()) out.text("variable", value.variable);
  if (!value.key_id.empty()) out.text("AccessKeyId", value.key_id);
  if (!value.session_token.empty()) out.text("SessionToken", value.session_token.expose());
  if (!value.placeholder.empty()) out.text("placeholder", value.placeholder);
  if (!value.fragments.empty())
    out.raw("fragments",
            json_array(value.fragments, [](const Secret& one) { return JsonObject::quote(one.expose()); }));
  return out.done();
}

SecretValue read_secret_request(std::string_view body) {
  return about("the secret", [&] {
    const std::string_view text = trim(body);
    if (text.starts_with('{') || text.starts_with('"')) return read_secret(parse_body(text));
    return read_secret(Json::parse(JsonObject::quote(text)));
  });
}

}  // namespace outgate
