// A `from` that names a login, or a way to mint tokens.
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

using Kind = RenewalSpec::Kind;

std::string text_at(const Node& node, std::string_view key,
                    std::string (*parse)(std::string_view) = nullptr) {
  const Node* value = node.find(key);
  return value == nullptr ? "" : parse != nullptr ? value->read(parse) : value->text();
}

std::vector<std::string> texts_at(const Node& node, std::string_view key) {
  std::vector<std::string> texts;
  if (const Node* list = node.find(key)) {
    for (const Node& item : list->items()) texts.push_back(item.text());
  }
  return texts;
}

std::string parse_file_name(std::string_view text) {
  if (contains(text, "/") || text == "." || text == "..")
    fail("`{}` is not a name in the login's folder", text);
  return std::string(text);
}

// True for the second word.
bool read_choice(const Node& node, std::string_view key, std::string_view usual, std::string_view other) {
  const std::string word = lower(text_at(node, key));
  if (!word.empty() && word != usual && word != other)
    node.require(key).reject(fmt::format("`{}` is {} or {}", key, usual, other));
  return word == other;
}

Node built_in_login(const Node& name) {
  const std::vector<Node> logins = catalog_entries("logins");
  std::vector<std::string_view> names;
  for (const Node& login : logins) {
    if (equals_ignoring_case(login.key(), name.text())) return login;
    names.emplace_back(login.key());
  }
  name.reject(fmt::format("`{}` is not a login that Outgate knows; {}", name.text(),
                          suggest_among(name.text(), names)));
}

RenewalSpec read_login(const Node& node) {
  node.permit_keys({"file",
                    "access",
                    "refresh",
                    "id",
                    "expires",
                    "expires_ms",
                    "renewed",
                    "granted",
                    "keep",
                    "token_url",
                    "client_id",
                    "client_secret",
                    "client_secret_sha256",
                    "scopes",
                    "encoding",
                    "addresses",
                    "lock_folder",
                    "lock_file",
                    "secret_siblings",
                    "env",
                    "how_to_log_in"},
                   "a login");
  node.require("file");
  RenewalSpec spec{.url = node.require("token_url").read(parse_secure_url),
                   .sends_json = read_choice(node, "encoding", "form", "json")};
  spec.login = {.files = texts_at(node, "file"),
                .access = text_at(node, "access", parse_pointer),
                .refresh = node.require("refresh").read(parse_pointer),
                .id = text_at(node, "id", parse_pointer),
                .expires = text_at(node, "expires", parse_pointer),
                .expires_ms = text_at(node, "expires_ms", parse_pointer),
                .renewed = text_at(node, "renewed", parse_pointer),
                .granted = text_at(node, "granted", parse_pointer),
                .kept = texts_at(node, "keep"),
                .secret_siblings = texts_at(node, "secret_siblings"),
                .lock_folder = text_at(node, "lock_folder", parse_file_name),
                .lock_file = text_at(node, "lock_file", parse_file_name),
                .client_secret_sha256 = lower(text_at(node, "client_secret_sha256")),
                .variable = text_at(node, "env", parse_variable),
                .how_to_log_in = text_at(node, "how_to_log_in")};
  if (spec.login.how_to_log_in.empty()) spec.login.how_to_log_in = "log in with its client, outside Outgate";
  return spec;
}

RenewalSpec read_oauth2(const Node& node) {
  node.permit_keys(
      {"token_url", "client_id", "client_secret", "client_auth", "scopes", "audience", "addresses"},
      "`oauth2`");
  node.require("client_id");
  node.require("client_secret");
  return {.kind = Kind::oauth2,
          .url = node.require("token_url").read(parse_secure_url),
          .audience = text_at(node, "audience"),
          .sends_secret_in_body = read_choice(node, "client_auth", "basic", "body")};
}

// An Enterprise Server has its API under a path.
Url github_api(const Node& node, const CredentialSpec& credential) {
  if (const Node* url = node.find("api_url")) return url->read(parse_secure_url);
  if (credential.provider != nullptr && !credential.is_self_hosted())
    return Url::parse("https://api.github.com").value();
  if (credential.hosts.size() != 1 || !credential.hosts.front().is_exact())
    node.reject("say where this GitHub's API is, as in `api_url: https://github.corp.example/api/v3`");
  const std::string& host = credential.hosts.front().text();
  return node.locate(
      [&] { return parse_secure_url((contains(host, "://") ? host : "https://" + host) + "/api/v3"); });
}

RenewalSpec read_github_app(const Node& node, const CredentialSpec& credential) {
  node.permit_keys(
      {"app_id", "key", "installation_id", "repositories", "permissions", "api_url", "addresses"},
      "`github_app`");
  RenewalSpec spec{.kind = Kind::github_app,
                   .url = github_api(node, credential),
                   .secret = read_secret_source(node.require("key")),
                   .client_id = node.require("app_id").text(),
                   .installation_id = text_at(node, "installation_id"),
                   .repositories = texts_at(node, "repositories")};
  if (!spec.installation_id.empty() && !parse_unsigned(spec.installation_id))
    node.require("installation_id").reject("`installation_id` is a number");
  if (spec.installation_id.empty() && spec.repositories.empty())
    node.reject("`github_app` needs `repositories`, or an `installation_id`");
  for (const std::string& repository : spec.repositories) {
    const Halves halves = cut(repository, "/");
    if (!is_made_of(halves.before, "-_") || !is_made_of(halves.after, "-_.") ||
        !equals_ignoring_case(halves.before, cut(spec.repositories.front(), "/").before))
      node.require("repositories").reject("each of `repositories` is OWNER/NAME, and all have one owner");
  }
  if (const Node* permissions = node.find("permissions")) {
    for (const Node& one : permissions->entries()) one.text();
    spec.permissions = permissions->to_json();
  }
  return spec;
}

RenewalSpec read_service_account(const Node& node) {
  node.permit_keys({"key", "scopes", "subject", "token_url", "addresses"}, "`google_service_account`");
  const Node* url = node.find("token_url");
  return {.kind = Kind::google_service_account,
          .url = url != nullptr ? url->read(parse_secure_url)
                                : parse_secure_url("https://oauth2.googleapis.com/token"),
          .url_is_given = url != nullptr,
          .secret = read_secret_source(node.require("key")),
          .scope = "https://www.googleapis.com/auth/cloud-platform",
          .subject = text_at(node, "subject")};
}

}  // namespace

std::optional<RenewalSpec> read_renewal(const Node& from, const CredentialSpec& credential) {
  constexpr std::string_view kKinds = "login oauth2 github_app google_service_account";
  if (!from.is_map()) return std::nullopt;
  from.permit_keys(
      {"env", "file", "command", "json", "login", "oauth2", "github_app", "google_service_account"},
      "a secret's source");
  if (std::ranges::none_of(from.entries(), [&](const Node& one) { return is_word_of(one.key(), kKinds); }))
    return std::nullopt;
  if (from.entries().size() != 1) from.reject("`from` names one source; remove the others");
  if (credential.signs())
    from.reject("a credential that signs takes its keys from a variable, file or command");
  const Node& given = from.entries().front();
  const std::string& kind = given.key();
  const Node node = kind == "login" && !given.is_map() ? built_in_login(given) : given;
  RenewalSpec spec = kind == "login"        ? read_login(node)
                     : kind == "oauth2"     ? read_oauth2(node)
                     : kind == "github_app" ? read_github_app(node, credential)
                                            : read_service_account(node);
  spec.named_in = from.file_name();
  if (const Node* id = node.find("client_id")) spec.client_id = id->text();
  if (const Node* secret = node.find("client_secret")) spec.secret = read_secret_source(*secret);
  if (node.find("scopes") != nullptr) spec.scope = join(texts_at(node, "scopes"), " ");
  if (const Node* addresses = node.find("addresses")) spec.addresses = read_ranges(*addresses);
  return spec;
}

}  // namespace outgate
