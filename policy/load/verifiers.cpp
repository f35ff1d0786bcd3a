#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/load/parts.hpp"

namespace outgate {
namespace {

void read_jwt(const Node& node, VerifierSpec& spec) {
  node.permit_keys({"issuer", "audience", "jwks", "account", "addresses"}, "a `jwt` verifier");
  spec.kind = VerifierSpec::Kind::jwt;
  spec.issuer = node.require("issuer").text();
  spec.audience = node.require("audience").text();
  const Node* keys = node.find("jwks");
  if (keys == nullptr) {
    node.require("issuer").read(parse_secure_url);
  } else if (keys->is_map()) {
    keys->require("keys").items();
    spec.key_set = keys->to_json();
  } else if (keys->text().starts_with('{')) {
    spec.key_set = keys->text();
  } else {
    spec.url = keys->read(parse_secure_url);
  }
}

void read_introspection(const Node& node, VerifierSpec& spec, bool has_sources) {
  node.permit_keys({"url", "client_id", "client_secret", "audience", "account", "addresses"},
                   "an `introspection` verifier");
  spec.kind = VerifierSpec::Kind::introspection;
  spec.url = node.require("url").read(parse_secure_url);
  spec.client_id = node.require("client_id").text();
  if (!has_sources) reject_source(node.find("client_secret"));
  spec.client_secret = has_sources ? read_secret_source(node.require("client_secret")) : SecretSource();
  if (const Node* audience = node.find("audience")) spec.audience = audience->text();
}

}  // namespace

VerifierSpec read_verifier(const Node& node, bool has_sources) {
  check_account_name(node);
  node.permit_keys({"jwt", "introspection", "whoami"}, "a verifier");
  if (node.entries().size() != 1) node.reject("a verifier takes one of `jwt`, `introspection` and `whoami`");
  const Node& body = node.entries().front();

  VerifierSpec spec{.name = node.key(), .location = node.location(), .account = "/sub"};
  if (body.key() == "jwt") {
    read_jwt(body, spec);
  } else if (body.key() == "introspection") {
    read_introspection(body, spec, has_sources);
  } else {
    body.permit_keys({"url", "account", "addresses"}, "a `whoami` verifier");
    spec.url = body.require("url").read(parse_secure_url);
    body.require("account");
  }
  if (const Node* account = body.find("account")) spec.account = account->read(parse_pointer);
  if (const Node* addresses = body.find("addresses")) spec.addresses = read_ranges(*addresses);
  spec.digest = sha256_hex(node.to_json());
  return spec;
}

}  // namespace outgate
