#include "policy/operations/service.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/path_readings.hpp"

namespace outgate {
namespace {

std::vector<Glob> globs_of(std::string_view list) {
  std::vector<Glob> globs;
  for (const std::string_view word : split_words(list, " ")) globs.emplace_back(std::string(word), '/');
  return globs;
}

bool has_path(const std::vector<Glob>& patterns, std::string_view path) {
  const auto readings = path_readings(path, false);
  return readings && std::ranges::all_of(*readings, [&](const std::string& reading) {
           return any_matches(patterns, reading);
         });
}

bool is_set(const Json& value) {
  return !value.is_null() && value.boolean() != false && !(value.is_array() && value.items().empty());
}

bool names_a_url(std::string_view key) {
  if (key.ends_with('s')) key.remove_suffix(1);
  return key.ends_with("url") || key.ends_with("uri");
}

// Two of OpenAI's tools reach nothing if they are told not to.
bool is_confined(const Json& tool, std::string_view type, Refusal& refusal) {
  if (type == "web_search") return sole_member(tool, "external_web_access", refusal).boolean() == false;
  return type == "shell" &&
         sole_member(sole_member(tool, "environment", refusal), "type", refusal).text() == "local";
}

}  // namespace

Inference::Inference(const Service& which, bool server_fetch)
    : Operation(Kind::service),
      service(which),
      server_fetch_(server_fetch),
      reads_(globs_of(which.reads)),
      calls_(globs_of(which.calls)),
      sockets_(globs_of(which.sockets)),
      routine_(globs_of(which.routine)),
      own_tools_(globs_of(which.own_tools)) {
  const auto add = [this](Role role, std::string_view list) {
    for (const std::string_view word : split_words(list, " ")) {
      const Halves value = cut(word, "="), field = cut(value.before, "/");
      fields_.push_back({role, field.before, field.after});
      if (value.found) fields_.back().value.emplace(std::string(value.after), Glob::kNoSeparator);
    }
  };
  add(Role::tools, service.tools);
  add(Role::fetching, service.fetching);
  add(Role::storing, service.storing);
  add(Role::inert, service.inert);
}

Ruling Inference::evaluate(const Request& request, const Body* body) const {
  const bool is_socket = request.upgrade == kWebSocket;
  const bool is_read = !is_socket && (request.method == "GET" || request.method == "HEAD");
  if (!(is_socket || is_read || request.method == "POST") || !has_path(is_socket ? sockets_
                                                                       : is_read ? reads_
                                                                                 : calls_,
                                                                       request.path())) {
    Ruling ruling =
        Ruling::unknown("only inference is allowed here, and no storage or other use of the account");
    ruling.refusal.is_routine = has_path(routine_, request.path());
    return ruling;
  }
  Ruling ruling{.name = fmt::format("service {}", service.name)};
  if (!is_socket && !is_read) {
    const std::string type = media_type(request, ruling.refusal);
    if (type.starts_with("multipart/") || (service.reads_forms && type != "application/json"))
      ruling.refusal = unreadable("its Content-Type is not application/json");
    if (body == nullptr) ruling.wants = Wants::body;
  }
  if (body == nullptr || is_read || ruling.refusal) return ruling;
  const Json root = body->json(ruling.refusal);
  if (root && !root.is_object()) ruling.refusal = unreadable("its body is not a JSON object");
  if (!ruling.refusal) walk(root, "", ruling.refusal);
  return ruling;
}

bool Inference::claims(const Request& request, const LoosePath& path) const {
  if (!request.upgrade.empty()) return path.matches(sockets_) || path.matches(calls_);
  return !is_safe(request.method) && path.matches(calls_);
}

bool Inference::may_fetch(std::string_view what, Refusal& refusal) const {
  if (server_fetch_) return true;
  refusal = {Reason::operation_not_allowed,
             fmt::format("{} would make the provider fetch or run something on the sandbox's behalf", what),
             "to allow that, give the rule `server_fetch: true` in a policy file"};
  return false;
}

bool Inference::walk(const Json& value, std::string_view key, Refusal& refusal) const {
  if (value.is_string())
    return !names_a_url(key) || value.view().starts_with("data:") || may_fetch("a URL in its body", refusal);
  const auto visit = [&, is_list = value.is_array()](std::string_view name, const Json& inner) {
    return is_list ? walk(inner, key, refusal) : evaluate_member(key, name, inner, refusal);
  };
  return value.all_of(std::cref(visit));
}

bool Inference::evaluate_member(std::string_view parent, std::string_view key, const Json& value,
                                Refusal& refusal) const {
  std::string folded;
  fold_key(key, folded);
  for (const FieldRule& field : fields_) {
    if (field.key != folded || (field.parent != "*" && field.parent != parent) || !is_set(value)) continue;
    // A tuned model's name goes on with words of its owner's.
    const std::string_view text =
        value.view().starts_with("ft:") ? cut(value.view().substr(3), ":").before : value.view();
    if (field.value && !(field.value->text() == "object" ? value.is_object()
                                                         : field.value->matches(lower(text.substr(0, 256)))))
      continue;
    if (field.role == Role::inert) return true;
    if (field.role == Role::storing)
      refusal = {Reason::operation_not_allowed,
                 fmt::format("`{}` asks the provider to store it or pass it on", printable(key, 40))};
    if (field.role == Role::fetching) may_fetch(fmt::format("`{}`", printable(key, 40)), refusal);
    if (field.role == Role::tools &&
        !std::ranges::all_of(value.items(), [&](const Json& tool) { return evaluate_tool(tool, refusal); }))
      return false;
    if (refusal) return false;
  }
  // No key folds to this, so nothing below can pass for the top.
  return walk(value, folded.empty() ? "_" : std::string_view(folded), refusal);
}

bool Inference::evaluate_tool(const Json& tool, Refusal& refusal) const {
  const auto permits = [&](std::string_view kind) {
    return any_matches(own_tools_, kind.substr(0, 256)) || is_confined(tool, kind, refusal) ||
           may_fetch(fmt::format("the tool `{}`", printable(kind, 60)), refusal);
  };
  if (!tool.is_object()) return permits(tool.view());
  if (!service.names_tools_by_key) {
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
