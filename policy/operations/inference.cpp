#include "policy/operations/inference.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/path_readings.hpp"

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
      const Halves value = cut(word, "="), place = cut(value.before, "/");
      places_.push_back({role, place.before, place.after});
      if (value.found) places_.back().value.emplace(std::string(value.after), Glob::kNoSeparator);
    }
  };
  add(Role::tools, service.tools);
  add(Role::fetching, service.fetching);
  add(Role::storing, service.storing);
  add(Role::inert, service.inert);
}

Ruling Inference::judge(const Request& request, const Body* body) const {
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
  if (!ruling.refusal) ruling.refusal = walk(root, "").refusal;
  return ruling;
}

Ruling Inference::fetch(std::string_view what) const {
  if (server_fetch_) return {};
  return Ruling::refused(
      fmt::format("{} would make the provider fetch or run something on the sandbox's behalf", what),
      "to allow that, give the rule `server_fetch: true` in a policy file");
}

Ruling Inference::walk(const Json& value, std::string_view key) const {
  Ruling ruling;
  if (value.is_array()) {
    for (const Json& item : value.items()) {
      if (ruling = walk(item, key); ruling.refusal) break;
    }
  } else if (value.is_string() && names_a_url(key) && !value.view().starts_with("data:")) {
    ruling = fetch("a URL in its body");
  }
  std::string folded;
  for (const auto& [name, member] : value.members()) {
    fold_key(name, folded);
    if (ruling = judge_member(key, folded, name, member); ruling.refusal) break;
  }
  return ruling;
}

Ruling Inference::judge_member(std::string_view parent, std::string_view folded, std::string_view key,
                               const Json& value) const {
  for (const Place& place : places_) {
    if (place.key != folded || (place.parent != "*" && place.parent != parent) || !is_set(value)) continue;
    if (place.value && !place.value->matches(value.is_object() ? "object" : lower(value.view()))) continue;
    if (place.value && place.value->text() == "object" && !value.is_object()) continue;
    if (place.role == Role::inert) return {};
    if (place.role == Role::storing)
      return Ruling::refused(fmt::format("`{}` asks the provider to store it", printable(key, 40)));
    Ruling ruling = place.role == Role::fetching ? fetch(fmt::format("`{}`", printable(key, 40))) : Ruling();
    if (place.role == Role::tools) {
      for (const Json& tool : value.items()) {
        if (!ruling.refusal) ruling = judge_tool(tool);
      }
    }
    if (ruling.refusal) return ruling;
  }
  // No key folds to this, so nothing below can pass for the top.
  return walk(value, folded.empty() ? "_" : folded);
}

Ruling Inference::judge_tool(const Json& tool) const {
  Ruling ruling;
  const auto check = [&](std::string_view kind) {
    if (any_matches(own_tools_, kind) || is_confined(tool, kind, ruling.refusal) || ruling.refusal) return;
    ruling = fetch(fmt::format("the tool `{}`", printable(kind, 60)));
  };
  if (!tool.is_object()) {
    check(tool.view());
  } else if (!service.names_tools_by_key) {
    if (const Json type = sole_member(tool, "type", ruling.refusal); !type.is_null()) check(type.view());
  } else {
    std::string folded;
    for (const auto& [key, settings] : tool.members()) {
      fold_key(key, folded);
      if (!settings.is_null()) check(folded);
    }
  }
  return ruling;
}

}  // namespace outgate
