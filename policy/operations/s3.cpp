// An `s3` rule. It has a part for each style of address: the bucket in the path, and in the host.
#include <set>

#include "base/encoding.hpp"
#include "policy/catalog/lists.hpp"
#include "policy/operations/s3_keys.hpp"
#include "policy/rule.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {

extern const RuleKind kS3Kind;

namespace {

const CatalogLists& catalog() {
  static const CatalogLists lists = CatalogLists::read("s3");
  return lists;
}

// A request's parameters, and its `x-amz-` options from both its headers and its query.
struct Call {
  std::map<std::string, std::string> parameters, options;
  Refusal fault;

  explicit Call(const Request& request) {
    if (contains(request.query(), ";"))
      fault = unreadable("its query has a `;`, at which some servers split it");
    for (const Parameter& parameter : split_query(request.query(), "&")) {
      const std::string name = form_decode(parameter.name), folded = lower(name);
      folded.starts_with("x-amz-") ? add(options, folded.substr(6), form_decode(parameter.value))
                                   : add(parameters, name, form_decode(parameter.value));
    }
    for (const Field& field : request.fields) {
      const std::string name = replace_all(lower(field.name), "_", "-");
      if (name.starts_with("x-amz-")) {
        add(options, name.substr(6), field.value);
      } else if (name.starts_with("x-") &&
                 (name.starts_with("x-minio-") || name.starts_with("x-goog-") || contains(name, "-acl") ||
                  contains(name, "-grant") || contains(name, "-source"))) {
        refuse(name);  // Other servers' own spellings of what is judged here.
      }
    }
    parameters.erase("x-id");  // SDKs add the operation's name, which servers ignore.
    // Signature Version 2 is refused later, with its cure.
    for (const char* name : {"AWSAccessKeyId", "Signature", "Expires"}) parameters.erase(name);
    for (const auto& [name, value] : options) {
      const bool grants_nothing = name == "acl" && is_word_of(value, "private bucket-owner-full-control");
      // A key that is named by an ARN can be in a stranger's account, whose log shows each use.
      const bool is_own_key = name == "server-side-encryption-aws-kms-key-id" && !contains(value, ":");
      if (!grants_nothing && !is_own_key &&
          (!catalog()["options"].has(name) || catalog()["barred"].has(name)))
        refuse("x-amz-" + name);
    }
  }

  void add(std::map<std::string, std::string>& to, const std::string& name, const std::string& value) {
    if (const auto [entry, is_new] = to.emplace(name, value); !is_new && entry->second != value)
      fault = unreadable(fmt::format("it repeats `{}` with another value", printable(name, 60)));
  }
  void refuse(std::string_view name) {
    fault = {Reason::operation_not_allowed,
             fmt::format("`{}` could grant access, or reach beyond the object", printable(name, 60))};
  }

  // `operation` is as the catalog has it.
  bool is(std::string_view method, std::string_view operation) const {
    const Halves halves = cut(operation, "|");
    const std::vector<std::string_view> needed = split_words(halves.before, " "),
                                        others = split_words(halves.after, " ");
    const auto is_expected = [&](const auto& parameter) {
      return is_one_of(parameter.first, needed) || std::ranges::any_of(others, [&](std::string_view name) {
               return name.ends_with('*') ? parameter.first.starts_with(trim(name, "*"))
                                          : parameter.first == name;
             });
    };
    return needed.front() == method &&
           std::ranges::all_of(
               std::span(needed).subspan(1),
               [&](std::string_view name) { return parameters.contains(std::string(name)); }) &&
           std::ranges::all_of(parameters, is_expected);
  }
  // Its key in the catalog, or nothing.
  std::string_view kind(std::string_view method, bool has_key) const {
    for (const auto& [name, list] : catalog()[has_key ? "object" : "bucket"].inner) {
      if (std::ranges::any_of(list.patterns, [&](const Glob& one) { return is(method, one.text()); }))
        return name;
    }
    return {};
  }
};

struct Settings {
  std::string bucket;
  Glob keys;
  std::vector<std::string> may;
};

class S3Access final : public Condition {
 public:
  S3Access(Settings settings, bool is_in_host)
      : Condition(kS3Kind), settings_(std::move(settings)), is_in_host_(is_in_host) {}

  Decision evaluate(const Request& request, const Body* body) const override;
  // All of its bucket, so that no plain rule opens another key, or an ACL.
  bool claims(const Request& /*request*/, const LoosePath& path) const override {
    return is_in_host_ || path.any_of([&](std::string_view reading) {
      return place_of(reading).before == settings_.bucket;
    });
  }
  bool may_claim(const Rule& own, const Rule& other) const override {
    return other.may_share_path(own.paths);
  }
  bool touches(const Request& request, const LoosePath& path, const Body* body) const override;

 private:
  // The bucket, and the key.
  Halves place_of(std::string_view path) const {
    path.remove_prefix(path.empty() ? 0 : 1);
    return is_in_host_ ? Halves{settings_.bucket, path, true} : cut(path, "/");
  }
  bool has_key(const std::string& key) const {
    return settings_.keys.matches(key) &&
           settings_.keys.matches(replace_all(key, "+", " "));  // As S3 reads it.
  }
  Refusal check_keys(const Request& request) const;
  void add_implied(std::string_view method, std::string_view bucket, std::string_view key,
                   Decision& decision) const {
    decision.implied.push_back({std::string(method), is_in_host_ ? settings_.bucket.size() + 1 : 0,
                                fmt::format("/{}/{}", bucket, key)});
  }
  void read_source(std::string_view source, Decision& decision) const;
  void read_batch(const Body* body, Decision& decision) const;

  Settings settings_;
  bool is_in_host_;
};

Refusal S3Access::check_keys(const Request& request) const {
  const auto readings = path_readings(request.path(), false);
  const auto is_own = [&](const std::string& reading) {
    const Halves place = place_of(reading);
    return place.before == settings_.bucket && !place.after.empty() && has_key(percent_decode(place.after));
  };
  if (readings && !is_own(readings->front()))
    return {Reason::receiver_not_allowed, "no rule allows this key"};
  if (readings && std::ranges::all_of(*readings, is_own)) return {};
  return {Reason::ambiguous_path, "a server could read this path as a key that no rule allows"};
}

// `BUCKET/KEY`, encoded, and perhaps a version. Anything else may be an ARN.
void S3Access::read_source(std::string_view source, Decision& decision) const {
  const Halves version = cut(source.substr(source.starts_with('/') ? 1 : 0), "?");
  const std::string plain = percent_decode(version.before);
  const Halves place = cut(plain, "/");
  if (!is_made_of(place.before, "-.") || place.after.empty() || !std::ranges::all_of(source, is_visible) ||
      contains(source, "#") ||
      (version.found && (!version.after.starts_with("versionId=") || contains(version.after, "&"))))
    decision.refusal = {Reason::receiver_not_allowed, "its copy source is not BUCKET/KEY"};
  add_implied("GET", place.before, percent_encode(place.after, "/+"), decision);
}

void S3Access::read_batch(const Body* body, Decision& decision) const {
  if (body == nullptr) decision.wants = Wants::body;
  if (body == nullptr) return;
  const std::optional<std::vector<std::string>> keys = keys_to_delete(body->bytes());
  if (!keys) decision.refusal = unreadable("its body is not a plain list of up to 1,000 keys");
  for (const std::string& key : keys.value_or(std::vector<std::string>()))
    add_implied("DELETE", settings_.bucket, percent_encode(key, "/"), decision);
}

Decision S3Access::evaluate(const Request& request, const Body* body) const {
  const Halves place = place_of(request.path());
  Decision decision{.receiver = is_made_of(place.before, "-.") ? fmt::format("s3:{}", place.before) : ""};
  decision.unlisted = place.before != settings_.bucket;
  if (decision.unlisted)
    decision.refusal = {Reason::receiver_not_allowed, "no rule allows this bucket",
                        "to allow it, give that bucket an `s3` rule"};
  if (decision.refusal) return decision;

  Call call(request);
  const std::string_view kind =
      request.upgrade.empty() ? call.kind(request.method, !place.after.empty()) : "";
  const auto source = call.options.find("copy-source");
  const bool is_copy = source != call.options.end();
  decision.operation = kind.empty() ? "" : fmt::format("s3 {}", is_copy ? "copy" : kind);
  if (!place.after.empty()) decision.refusal = check_keys(request);
  const std::string& prefix = call.parameters["prefix"];
  if (kind == "list" && (!prefix.starts_with(settings_.keys.prefix()) || contains(prefix, "..")))
    decision.refusal = {Reason::receiver_not_allowed,
                        "a listing needs a `prefix` within the keys that a rule allows"};
  // Another rule for the bucket may be the one that has more to say.
  decision.unlisted = decision.refusal.reason == Reason::receiver_not_allowed;
  if (decision.unlisted) decision.refusal.remedy = "to allow it, widen the pattern of the bucket's `s3` rule";
  if (!decision.refusal) decision.refusal = call.fault;
  if (decision.refusal) return decision;

  if (kind.empty() || (is_copy && request.method != "PUT")) {
    decision.refusal = {Reason::operation_not_allowed,
                        "an `s3` rule allows only objects to be read, listed, written and deleted"};
  } else if (is_word_of(kind, "write delete") && !is_one_of(kind, settings_.may)) {
    decision.refusal = {Reason::operation_not_allowed,
                        fmt::format("the rule for this bucket does not allow `{}`", kind),
                        fmt::format("to allow it, list `{}` under the rule's `may` in a policy file", kind)};
  } else if (is_copy) {
    read_source(source->second, decision);
  } else if (kind == "delete" && place.after.empty()) {
    read_batch(body, decision);
  }
  return decision;
}

// What a copy or a batch does besides is judged by itself, ask rules included.
bool S3Access::touches(const Request& request, const LoosePath& path, const Body* /*body*/) const {
  const std::string_view kind = Call(request).kind(request.method, !place_of(request.path()).after.empty());
  const Glob keys = settings_.keys.folded();
  const auto is_named = [&](std::string_view reading) {
    const Halves place = place_of(reading);
    const std::string key = percent_decode(place.after);
    return place.before == settings_.bucket && (key.empty() ? kind != "delete"
                                                            : keys.matches(key) || keys.matches(key + '/') ||
                                                                  keys.matches(replace_all(key, "+", " ")));
  };
  return path.any_of(is_named) && (settings_.may.empty() || kind.empty() || is_one_of(kind, settings_.may));
}

Settings parse_place(std::string_view text) {
  if (text.starts_with("s3://")) text.remove_prefix(5);
  const Halves halves = cut(text, "/");
  if (!is_made_of(halves.before, "-.") || halves.before != lower(halves.before) ||
      !HostName::parse(halves.before))
    fail("`{}` is not the name of one bucket; write BUCKET or BUCKET/PREFIX/*", halves.before);
  const bool is_folder = halves.after.empty() || halves.after.ends_with('/');
  return {std::string(halves.before),
          {fmt::format("{}{}", halves.after, is_folder ? "*" : ""), Glob::kNoSeparator}};
}

void add_s3(const Settings& settings, Rule& rule) {
  if (rule.hosts.empty()) {
    add_secure_hosts("s3.amazonaws.com", rule.hosts);
    for (const Glob& region : catalog()["regions"].patterns)
      add_secure_hosts(fmt::format("s3.{0}.amazonaws.com s3.dualstack.{0}.amazonaws.com", region.text()),
                       rule.hosts);
  }
  for (const char* ending : {"", "/**"}) rule.add_path('/' + settings.bucket + ending);
  rule.conditions.push_back(std::make_shared<S3Access>(settings, false));
  Rule part{.conditions = {std::make_shared<S3Access>(settings, true)}};
  for (const HostPattern& host : rule.hosts) {
    if (!host.is_exact()) fail("an `s3` rule names its servers, which `{}` does not", host.text());
    const size_t start = contains(host.text(), "://") ? host.text().find("://") + 3 : 0;
    if (!host.range()) part.add_host(std::string(host.text()).insert(start, settings.bucket + '.'));
  }
  if (!part.hosts.empty()) rule.parts.push_back(std::move(part));
}

void read_s3(const Node& node, Rule& rule) {
  Settings settings = node.require("s3").read(parse_place);
  if (const Node* may = node.find("may")) {
    for (const Node& word : may->items()) {
      if (!is_word_of(word.text(), "write delete"))
        word.reject(fmt::format("`may` has `{}`; write `write` or `delete`, since reads are always allowed",
                                word.text()));
      settings.may.push_back(word.text());
    }
  }
  if (const Node* hosts = node.find("host")) {
    for (const Node& host : hosts->items()) host.read([&](std::string_view text) { rule.add_host(text); });
  }
  node.locate([&] { add_s3(settings, rule); });
}

}  // namespace

const RuleKind kS3Kind{
    .key = "s3",
    .read = read_s3,
    .own_keys = "s3 may host as credential addresses to upload",
    .read_short = [](std::string_view text, Rule& rule) { add_s3(parse_place(text), rule); },
    .max_rules = 200,
    .signs = true};

}  // namespace outgate
