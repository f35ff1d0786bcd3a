#include "policy/catalog/service.hpp"

#include "base/crypto.hpp"
#include "base/json.hpp"
#include "policy/catalog/definitions.hpp"
#include "policy/catalog/values.hpp"

namespace outgate {
namespace {

std::string parse_place(std::string_view text) {
  const Halves value = cut(text, "=");
  if (!contains(value.before, "/"))
    fail("`{0}` is not a place in a body; write /{0} for the top, or PARENT/{0}", text);
  return parse_word(lower(replace_all(value.before, "_", "")) +
                    std::string(text.substr(value.before.size())));
}

std::string parse_own_field(std::string_view text) {
  if (!contains(text, "=")) fail("`{}` is not PLACE=PATTERN", text);
  return parse_place(text);
}

std::string parse_own_header(std::string_view text) {
  if (!contains(text, "=")) fail("`{}` is not HEADER=PATTERN", text);
  return parse_word(text);
}

constexpr auto kPaths = std::to_array<ListKey<Service>>({{"reads", &Service::reads, parse_path},
                                                         {"calls", &Service::calls, parse_path},
                                                         {"sockets", &Service::sockets, parse_path},
                                                         {"routine", &Service::routine, parse_path}});
constexpr auto kChecks = std::to_array<ListKey<Service>>({
    {"own_tools", &Service::own_tools},
    {"tools", &Service::tools, parse_place},
    {"keyed_tools", &Service::keyed_tools, parse_place},
    {"fetching", &Service::fetching, parse_place},
    {"storing", &Service::storing, parse_place},
    {"inert", &Service::inert, parse_place},
    {"ids", &Service::ids, parse_place},
    {"given_ids", &Service::given_ids, parse_pointer},
    {"own_fields", &Service::own_fields, parse_own_field},
    {"own_headers", &Service::own_headers, parse_own_header},
});
constexpr auto kHosts =
    std::to_array<ListKey<Service>>({{"host", &Service::hosts}, {"routine_hosts", &Service::routine_hosts}});

template <typename Subject, typename Visit>
void each_list(Subject& service, Visit visit) {
  for (const auto lists : {std::span<const ListKey<Service>>(kPaths), {kChecks}, {kHosts}}) {
    for (const ListKey<Service>& list : lists) visit(service.*list.words);
  }
  for (Subject& other : service.also) each_list(other, visit);
}

void take_after(const Service& model, bool with_paths, Service& service) {
  const auto add = [&](const ListKey<Service>& list) {
    service.*list.words = std::string(trim(service.*list.words + ' ' + model.*list.words));
  };
  std::ranges::for_each(kChecks, add);
  service.reads_forms = service.reads_forms || model.reads_forms;
  if (!with_paths) return;
  std::ranges::for_each(kPaths, add);
  service.also.insert(service.also.end(), model.also.begin(), model.also.end());
}

void put_under(const Node& bases, Service& service) {
  for (const ListKey<Service>& list : kPaths) {
    std::vector<std::string> paths;
    for (const Node& base : bases.items()) {
      const std::string start = base.read(parse_path);
      for (const std::string_view path : split_words(service.*list.words, " "))
        paths.push_back(start.substr(0, start.find_last_not_of('/') + 1).append(path));
    }
    service.*list.words = join(paths, " ");
  }
  for (Service& other : service.also) put_under(bases, other);
}

StandIn read_stand_in(const Node& node) {
  const Halves halves = cut(node.key(), "/");
  if (!halves.found || !HostName::parse(halves.before)) node.reject("a stand-in's key is HOST/PATH");
  if (node.text() != "none" && !Json::parse(node.text()))
    node.reject("a stand-in is JSON in quotes, or `none`");
  return {lower(halves.before), '/' + std::string(halves.after), node.text() == "none" ? "" : node.text()};
}

Service read_operations(const Node& node, const Definitions& known, std::string_view more_keys) {
  std::vector<std::string_view> keys = keys_of(kPaths, "like base reads_forms");
  std::ranges::copy(keys_of(kChecks, more_keys), std::back_inserter(keys));
  node.permit_keys(keys, "a service");
  Service service{.digest = node.to_json()};
  if (const Node* like = node.find("like")) {
    for (const Node& name : like->items()) {
      const Service& model = *name.read([&](std::string_view text) { return &known.require_service(text); });
      take_after(model, node.find("calls") == nullptr, service);
      service.digest += model.digest;
    }
  }
  for (const ListKey<Service>& list : kPaths) list.add(node, service);
  for (const ListKey<Service>& list : kChecks) list.add(node, service);
  if (const Node* base = node.find("base")) put_under(*base, service);
  if (const Node* flag = node.find("reads_forms")) service.reads_forms = flag->boolean();
  if (service.calls.empty())
    node.reject("this service has no `calls`; list their paths, or add `like: openai`");
  return service;
}

}  // namespace

Service Service::read(const Node& node, const Definitions& known, bool is_built_in) {
  check_account_name(node);
  Service service = read_operations(node, known, "host routine_hosts stand_ins how_to_log_in also");
  service.name = lower(node.key());
  service.location = node.location();
  service.is_built_in = is_built_in;
  for (const ListKey<Service>& list : kHosts) list.add(node, service);
  if (const Node* advice = node.find("how_to_log_in")) service.how_to_log_in = advice->text();
  if (const Node* stand_ins = node.find("stand_ins"))
    std::ranges::transform(stand_ins->entries(), std::back_inserter(service.stand_ins), read_stand_in);
  if (const Node* also = node.find("also")) {
    for (const Node& other : also->items()) {
      service.also.push_back(read_operations(other, known, ""));
      service.digest += service.also.back().digest;
    }
  }
  service.digest = sha256_hex(service.digest);
  Service example = service.for_owner("a");
  each_list(example, [&](const std::string& words) {
    if (contains(words, "{"))
      node.reject("a service can have one of {resource}, {project} and {account}, and no other braces");
  });
  for (const std::string_view host : split_words(example.hosts, " "))
    node.locate([&] { HostPattern::parse(host, Ports::standard); });
  return service;
}

std::string_view Service::owner_key() const {
  for (const std::string_view key : split_words(kOwnerKeys, " ")) {
    bool is_there = false;
    const std::string mark = fmt::format("{{{}}}", key);
    each_list(*this, [&](const std::string& words) { is_there = is_there || contains(words, mark); });
    if (is_there) return key;
  }
  return {};
}

Service Service::for_owner(std::string_view owner) const {
  Service own = *this;
  const std::string mark = fmt::format("{{{}}}", owner_key());
  each_list(own, [&](std::string& words) {
    std::vector<std::string> kept;
    for (const std::string_view word : split_words(words, " ")) {
      if (!owner.empty() || !contains(word, mark)) kept.push_back(replace_all(word, mark, owner));
    }
    words = join(kept, " ");
  });
  own.digest += owner;
  return own;
}

}  // namespace outgate
