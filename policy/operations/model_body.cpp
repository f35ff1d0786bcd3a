#include "policy/operations/model_body.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"

namespace outgate {
namespace {

// Stands for an empty key. No key folds to it, so nothing below can pass for the top.
constexpr std::string_view kNoKey = "_";

bool is_set(const Json& value) {
  return !value.is_null() && value.boolean() != false && !(value.is_array() && value.items().empty());
}

bool names_a_url(std::string_view key) {
  if (key.ends_with('s')) key.remove_suffix(1);
  return key.ends_with("url") || key.ends_with("uri");
}

bool is_mcp_address(std::string_view parent, std::string_view key) {
  return key == "url" ? parent == "mcpservers" || parent == "streamablehttptransport"
                      : key == "serverurl" && parent == "tools";
}

// Two of OpenAI's tools reach nothing if they are told not to.
bool is_confined(const Json& tool, std::string_view type, Refusal& refusal) {
  if (type == "web_search") return sole_member(tool, "external_web_access", refusal).boolean() == false;
  return type == "shell" &&
         sole_member(sole_member(tool, "environment", refusal), "type", refusal).text() == "local";
}

// The value, or the first of a list, that matches; in lower case.
std::optional<std::string> matching(const Glob& pattern, const Json& value) {
  if (pattern.text() == "object") return value.is_object() ? std::optional<std::string>("") : std::nullopt;
  for (const Json& item : value.items()) {
    // A tuned model's name goes on with words of its owner's.
    std::string text =
        lower(item.view().starts_with("ft:") ? cut(item.view().substr(3), ":").before : item.view());
    if (pattern.matches(text)) return text;
  }
  return std::nullopt;
}

Refusal anothers(std::string_view name) {
  return {Reason::operation_not_allowed,
          fmt::format("`{}` names a project or account that the rule does not", printable(name, 40))};
}

}  // namespace

std::vector<Glob> globs_of(std::string_view list) {
  std::vector<Glob> globs;
  for (const std::string_view word : split_words(list, " ")) globs.emplace_back(std::string(word), '/');
  return globs;
}

ModelBody::ModelBody(const Service& service, unsigned server_fetch, bool has_own_ids)
    : server_fetch_(server_fetch), own_tools_(globs_of(service.own_tools)) {
  const auto add = [](std::vector<FieldRule>& rules, Role role, std::string_view list) {
    for (const std::string_view word : split_words(list, " ")) {
      const Halves value = cut(word, "="), field = cut(value.before, "/");
      rules.push_back({role, field.before, field.found ? field.after : field.before});
      if (value.found)
        rules.back().value.emplace(std::string(value.after), role == Role::own ? ':' : Glob::kNoSeparator);
    }
  };
  add(fields_, Role::own, service.own_fields);
  if (has_own_ids) add(fields_, Role::id, service.ids);
  add(fields_, Role::tools, service.tools);
  add(fields_, Role::keyed_tools, service.keyed_tools);
  add(fields_, Role::fetching, service.fetching);
  add(fields_, Role::storing, service.storing);
  add(fields_, Role::inert, service.inert);
  add(headers_, Role::own, service.own_headers);
}

// Takes only the members that a rule names, or that could hold a URL. The rest is mostly the conversation.
class ModelBody::Reader final : public Json::Reader {
 public:
  Reader(const ModelBody& rules, const Body& body) : state{body}, rules_(rules) {}

  Use choose(size_t depth, std::string_view key) override {
    if (state.refusal) return Use::pass_over;
    if (path_.size() < depth + 2) path_.resize(depth + 2);
    std::string& folded = path_[depth + 1];
    fold_key(key, folded);
    for (const FieldRule& field : rules_.fields_) {
      if (field.is_at(path_[depth], folded))
        return field.role == Role::inert && !field.value ? Use::pass_over : Use::take;
    }
    if (folded.empty()) folded = kNoKey;
    return names_a_url(folded) ? Use::take : Use::look_into;
  }

  void take(size_t depth, std::string_view key, const Json& value) override {
    rules_.evaluate_member(path_[depth], key, value, state);
  }

  Walk state;

 private:
  const ModelBody& rules_;
  std::vector<std::string> path_;  // Folded keys, after an empty one for the top.
};

Refusal ModelBody::check(const Body& body) const {
  Reader reader(*this, body);
  if (Refusal refusal = body.show_json(reader)) return refusal;
  if (!trim(body.bytes()).starts_with('{')) return unreadable("its body is not a JSON object");
  return reader.state.refusal;
}

Refusal ModelBody::check_headers(const Fields& fields) const {
  for (const Field& field : fields) {
    const auto is_for_it = [&](const FieldRule& rule) { return reads_as_field(field.name, rule.key); };
    const auto admits = [&](const FieldRule& rule) {
      return is_for_it(rule) && rule.value->matches(field.value);
    };
    if (std::ranges::any_of(headers_, is_for_it) && std::ranges::none_of(headers_, admits))
      return anothers(field.name);
  }
  return {};
}

bool ModelBody::may_fetch(Fetch kind, std::string_view what, Refusal& refusal) const {
  if ((server_fetch_ & kind) != 0) return true;
  refusal = {Reason::operation_not_allowed,
             fmt::format("{} would make the provider fetch or run something on the sandbox's behalf", what),
             fmt::format("to allow that, give the rule `server_fetch: {}` in a policy file",
                         server_fetch_text(server_fetch_ | kind))};
  return false;
}

bool ModelBody::walk(const Json& value, std::string_view key, Walk& state) const {
  if (value.is_string())
    return !names_a_url(key) || value.view().starts_with("data:") ||
           may_fetch(kUrls, "a URL in its body", state.refusal);
  const auto visit = [&, is_list = value.is_array()](std::string_view name, const Json& inner) {
    return is_list ? walk(inner, key, state) : evaluate_member(key, name, inner, state);
  };
  return value.all_of(std::cref(visit));
}

bool ModelBody::evaluate_member(std::string_view parent, std::string_view key, const Json& value,
                                Walk& state) const {
  std::string folded;
  fold_key(key, folded);
  for (const FieldRule& field : fields_) {
    if (!field.is_at(parent, folded) || !is_set(value)) continue;
    if (field.role != Role::inert) {
      if (!evaluate_field(field, key, value, state)) return false;
    } else if (!field.value || matching(*field.value, value)) {
      return true;
    }
  }
  if (value.is_string() && is_mcp_address(parent, folded))
    return may_fetch(kMcp, "an MCP server's URL", state.refusal);
  return walk(value, folded.empty() ? kNoKey : std::string_view(folded), state);
}

bool ModelBody::evaluate_field(const FieldRule& field, std::string_view key, const Json& value,
                               Walk& state) const {
  Refusal& refusal = state.refusal;
  if (field.role == Role::id) {
    // An object, such as a container's settings, has places of its own.
    const auto is_own = [&](const Json& id) {
      return id.is_object() || (field.value && !field.value->matches(id.text())) ||
             state.body.was_given(id.text());
    };
    if (!std::ranges::all_of(value.items(), is_own))
      refusal = {
          Reason::receiver_not_allowed,
          fmt::format("`{}` names something stored that was not given to this session", printable(key, 40)),
          "to allow any id of the account, remove the rule's `own_ids`"};
    return !refusal;
  }
  if (field.role == Role::own) {
    const auto admits = [&](const FieldRule& other) {
      return other.role == Role::own && other.key == field.key && other.parent == field.parent &&
             value.is_string() && other.value->matches(value.view());
    };
    if (std::ranges::none_of(fields_, admits)) refusal = anothers(key);
    return !refusal;
  }
  const std::optional<std::string> name =
      field.value ? matching(*field.value, value) : std::string(field.key);
  if (!name) return true;
  if (field.role == Role::fetching)
    return may_fetch(fetch_of(*name), fmt::format("`{}`", printable(key, 40)), refusal);
  if (field.role == Role::storing) {
    refusal = {Reason::operation_not_allowed,
               fmt::format("`{}` asks the provider to store it or pass it on", printable(key, 40))};
    return false;
  }
  return std::ranges::all_of(value.items(), [&](const Json& tool) {
    return evaluate_tool(tool, field.role == Role::keyed_tools, refusal);
  });
}

bool ModelBody::evaluate_tool(const Json& tool, bool is_keyed, Refusal& refusal) const {
  const auto permits = [&](std::string_view kind) {
    return any_matches(own_tools_, kind.substr(0, 256)) || is_confined(tool, kind, refusal) ||
           may_fetch(fetch_of(kind), fmt::format("the tool `{}`", printable(kind, 60)), refusal);
  };
  if (!tool.is_object()) return permits(tool.view());
  if (!is_keyed) {
    const Json type = sole_member(tool, "type", refusal);
    return (type.is_null() || permits(type.view())) && !refusal;
  }
  std::string folded;
  return tool.all_of([&](std::string_view key, const Json& settings) {
    fold_key(key, folded);
    return settings.is_null() || permits(folded);
  });
}

}  // namespace outgate
