#include "policy/operations/where.hpp"

#include <re2/re2.h>

#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "policy/catalog/values.hpp"
#include "policy/rule.hpp"

namespace outgate {

extern const RuleKind kWhereKind;

namespace {

constexpr ptrdiff_t kMaxFormFields = 10'000;

std::string folded(std::string_view key) {
  std::string out;
  fold_key(key, out);
  return out;
}

// So that a `*` spans no other script's space or comma either.
std::string with_plain_separators(std::string text) {
  static const RE2 separator(R"([\p{Z}\x{85}\x{feff}\x{3001}\x{ff0c}\x{ff1b}])");
  RE2::GlobalReplace(&text, separator, " ");
  return text;
}

// As an object, in which a name that is repeated has a list. Only the fields that `where` reads are kept.
Json read_form(std::string_view text, const Where& where, Refusal& refusal) {
  if (std::ranges::count_if(text, [](char c) { return c == '&' || c == ';'; }) > kMaxFormFields) {
    refusal = {Reason::limit_exceeded, fmt::format("its form has more than {} fields", kMaxFormFields)};
    return {};
  }
  if (const std::string_view start = trim(without_bom(text));
      start.starts_with('{') || start.starts_with('['))
    refusal = unreadable("its body looks like JSON, but its Content-Type is that of a form");
  const auto is_read = [&](const Parameter& field) { return where.reads(form_decode(field.name)); };
  std::map<std::string, std::vector<std::string>> fields;
  ptrdiff_t count = 0;
  for (const Parameter& field : split_query(text, "&")) {
    if (!is_read(field)) continue;
    ++count;
    const std::string name = form_decode(field.name);
    if (!where.spells(name) || (plain_parameter_name(name) != lower(name) &&
                                find_any(name, {"[] \t\r\n\0", 7}) != std::string::npos))
      refusal =
          unreadable(fmt::format("its form has `{}`, which servers read differently", printable(name, 60)));
    fields[name].push_back(form_decode(field.value));
  }
  if (std::ranges::count_if(split_query(text, "&;"), is_read) != count)
    refusal = unreadable("its form has a `;`, at which some servers split it");
  JsonObject object;
  for (const auto& [name, values] : fields)
    object.raw(
        name, values.size() == 1 ? JsonObject::quote(values.front()) : json_array(values, JsonObject::quote));
  return Json::parse(object.done());
}

// For a rule that has neither `graphql` nor `mcp_tools`, which apply `where` themselves.
class BodyFields final : public Condition {
 public:
  explicit BodyFields(const Node& rule) : Condition(kWhereKind), where_(rule) {}

  Decision evaluate(const Request& request, const Body* body) const override {
    Decision decision{where_.check_query(request)};
    if (decision.refusal) return decision;
    if (body == nullptr && request.framing.has_body) return {.wants = Wants::body};
    const Json root = read(request, body, decision.refusal);
    if (!decision.refusal) decision.refusal = where_.check(root, is_form(request));
    return decision;
  }
  bool claims(const Request& request, const LoosePath& path) const override {
    return Condition::claims(request, path) || where_.check_query(request);
  }
  bool touches(const Request& request, const LoosePath& /*path*/, const Body* body) const override {
    Refusal refusal = where_.check_query(request);
    const Json root = read(request, body, refusal);
    return refusal || where_.may_match(root, is_form(request));
  }
  // Whoever is asked must see the body, since nothing else says where it goes.
  std::optional<std::string> name_operation(const Request& /*request*/, const Body* /*body*/) const override {
    return std::nullopt;
  }

 private:
  static bool is_form(const Request& request) {
    Refusal ignored;
    return media_type(request, ignored) == "application/x-www-form-urlencoded";
  }

  Json read(const Request& request, const Body* body, Refusal& refusal) const {
    if (!request.upgrade.empty() || (body == nullptr && request.framing.has_body))
      refusal = unreadable("`where` cannot read what it sends");
    if (refusal || body == nullptr || body->bytes().empty()) return {};
    const std::string type = media_type(request, refusal);
    if (is_form(request)) return read_form(body->bytes(), where_, refusal);
    if (type == "application/json" || (type.starts_with("application/") && type.ends_with("+json")))
      return body->json(refusal);
    refusal =
        unreadable("its Content-Type is neither application/json nor application/x-www-form-urlencoded");
    return {};
  }

  Where where_;
};

void read_where(const Node& node, Rule& rule) {
  if (node.find("graphql") == nullptr && node.find("mcp_tools") == nullptr &&
      node.find("mcp_methods") == nullptr)
    rule.conditions.push_back(std::make_shared<BodyFields>(node));
}

}  // namespace

const RuleKind kWhereKind{"where", read_where};

// What a document has at one pointer.
struct Where::Found {
  const Entry& entry;
  bool is_form;
  std::vector<std::string> values;
  bool has_absent = false;
  bool has_other = false;  // An empty list; or, if only absence is asked for, anything at all.
  Refusal fault;

  Found(const Entry& which, const Json& root, bool in_form) : entry(which), is_form(in_form) { add(root, 0); }

  void wrong_type(std::string_view what) {
    fault = unreadable(
        is_form ? fmt::format("its form repeats `{}`, or has no field below it", entry.segments.front())
                : fmt::format("its body has the wrong type for `{}`, where {} belongs", entry.pointer, what));
  }

  void add_value(const Json& value) {
    if (entry.patterns.empty()) {
      has_other = true;
    } else if (value.is_object() || value.is_array()) {
      wrong_type("one value");
    } else {
      const std::optional<double> number = value.text().empty() ? value.number() : std::nullopt;
      values.push_back(with_plain_separators(number            ? fmt::format("{}", *number)
                                             : value.boolean() ? value.dump()
                                                               : value.text()));
    }
  }

  void add(const Json& value, size_t depth) {
    if (value.is_null()) {
      has_absent = true;
      return;
    }
    if (depth == entry.segments.size()) return add_value(value);
    const std::string& segment = entry.segments[depth];
    const std::optional<uint64_t> index = parse_unsigned(segment);
    if (segment == "*" && (value.is_array() || value.is_object())) {
      if (value.all_of([](std::string_view /*key*/, const Json& /*inner*/) { return false; }))
        (entry.may_be_absent ? has_absent : has_other) = true;
      value.all_of([&](std::string_view /*key*/, const Json& inner) {
        add(inner, depth + 1);
        return !fault;
      });
    } else if (segment == "*") {
      is_form ? add(value, depth + 1) : wrong_type("a list");
    } else if (value.is_object()) {
      add(sole_member(value, segment, fault), depth + 1);
    } else {
      value.is_array() && index ? add(value.at('/' + segment), depth + 1) : wrong_type("an object");
    }
  }
};

Where::Where(const Node& rule) {
  const Node* map = rule.find("where");
  if (map == nullptr) return;
  if (map->entries().empty()) map->reject("`where` is empty; write {/FIELD: PATTERN}, or remove it");
  for (const Node& node : map->entries()) {
    if (!node.key().starts_with('/'))
      node.reject(fmt::format("`{0}` is not a JSON Pointer; write `/{0}`", node.key()));
    Entry& entry = entries_.emplace_back(Entry{.pointer = node.key(), .may_be_absent = node.is_null()});
    for (const std::string_view segment : split(std::string_view(node.key()).substr(1), "/")) {
      if (segment.empty() || (segment != "*" && contains(segment, "*")))
        node.reject(fmt::format("each part of `{}` must be a key, an index or a lone `*`", node.key()));
      entry.segments.push_back(replace_all(replace_all(segment, "~1", "/"), "~0", "~"));
    }
    for (const Node& item : node.is_null() ? std::vector<Node>() : node.items()) {
      entry.may_be_absent = entry.may_be_absent || item.is_null();
      if (item.is_null()) continue;
      entry.patterns.emplace_back(with_plain_separators(item.text()), Glob::kListSeparators);
      entry.loose_patterns.emplace_back(lower(entry.patterns.back().text()), Glob::kNoSeparator);
    }
  }
}

// Neither the value nor the patterns are told: the first may be content, and the second are not the
// sandbox's to know.
Refusal Where::check(const Json& root, bool is_form) const {
  for (const Entry& entry : entries_) {
    const Found found(entry, root, is_form);
    if (found.fault) return found.fault;
    const auto matches = [&](const std::string& value) { return any_matches(entry.patterns, value); };
    const std::string_view wrong = found.has_absent && !entry.may_be_absent    ? "is missing"
                                   : found.has_other && entry.patterns.empty() ? "must be left out"
                                   : found.has_other                           ? "is empty"
                                   : !std::ranges::all_of(found.values, matches)
                                       ? "has a value that no rule allows"
                                       : "";
    if (!wrong.empty())
      return {Reason::receiver_not_allowed, fmt::format("`{}` {}", entry.pointer, wrong),
              "to allow it, change the rule's `where`"};
  }
  return {};
}

// A server may ignore case, trim a value, or split it as a list.
bool Where::may_match(const Json& root, bool is_form) const {
  bool all_match = true;
  for (const Entry& entry : entries_) {
    const Found found(entry, root, is_form);
    if (found.fault) return true;
    const auto matches = [&](std::string_view text) { return any_matches(entry.loose_patterns, text); };
    const auto has_match = [&](const std::string& value) {
      const std::string text = lower(value);
      for (std::string_view rest = text; !rest.empty();) {
        const std::string_view word = rest.substr(0, find_any(rest, {",;<> \t\r\n\0", 9}));
        if (!word.empty() && matches(word)) return true;
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
      }
      return matches(trim(text));
    };
    all_match = all_match &&
                ((found.has_absent && entry.may_be_absent) || std::ranges::any_of(found.values, has_match));
  }
  return all_match;
}

bool Where::reads(std::string_view parameter) const {
  const std::string name = folded(plain_parameter_name(parameter));
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.segments.front() == "*" || folded(plain_parameter_name(entry.segments.front())) == name;
  });
}

bool Where::spells(std::string_view parameter) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.segments.front() == "*" || entry.segments.front() == parameter;
  });
}

Refusal Where::check_query(const Request& request) const {
  for (const Parameter& parameter : split_query(request.query(), "&;")) {
    if (const std::string name = form_decode(parameter.name); reads(name))
      return unreadable(
          fmt::format("its query has `{}`, which a rule reads in the body", printable(name, 60)));
  }
  return {};
}

}  // namespace outgate
