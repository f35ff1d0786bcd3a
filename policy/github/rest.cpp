// GitHub's REST API, and its pages and hosts for files.
#include <fmt/format.h>

#include "base/encoding.hpp"
#include "policy/github/intent.hpp"

namespace outgate {
namespace {

bool is_number(std::string_view text) { return text.size() < 20 && parse_unsigned(text); }

Inquiry inquiry_of(std::string target, std::string (*read)(const Json&)) {
  const size_t size = target.size();
  return {.target = std::move(target), .chosen_bytes = size, .read = read};
}

// The links to further pages have a repository's id for its name.
void add_numbered(const GithubSite& site, std::string_view id, const Body* body, GithubIntent& intent) {
  const std::string* name =
      intent.ask(body, inquiry_of(fmt::format("{}/repositories/{}", site.base, id),
                                  [](const Json& reply) { return reply["full_name"].text(); }));
  if (name != nullptr) intent.add_repository(cut(*name, "/").before, cut(*name, "/").after);
}

void tell_subject(const GithubSite& site, const GithubPath& path, const Body* body, GithubIntent& intent) {
  const std::vector<std::string_view> parts = split(path.rest, "/");
  const bool is_comment = parts[2] == "comments";
  const std::string_view number = is_comment && parts.size() > 3 ? parts[3] : parts[2];
  if (!is_number(number)) return intent.refuse(unreadable("it does not name an issue by its number"));
  const std::string* kind = intent.ask(
      body, inquiry_of(fmt::format("{}/repos/{}/issues/{}{}", site.base, intent.repositories.front(),
                                   is_comment ? "comments/" : "", number),
                       [](const Json& reply) {
                         const std::vector<std::string_view> url = split(reply["html_url"].view(), "/");
                         return std::string(url.size() > 5 ? url[5] : "");
                       }));
  if (kind != nullptr) intent.needs = {*kind == "pull" ? "pull_requests" : "issues"};
}

void read_search(const Request& request, GithubIntent& intent) {
  std::vector<Parameter> given = split_query(request.query(), "&");
  std::erase_if(given, [](const Parameter& one) {
    return is_word_of(one.name, "page per_page sort order advanced_search");
  });
  if (given.size() != 1 || given.front().name != "q" || contains(request.query(), ";"))
    return intent.refuse(unreadable("its query must have `q` once, and besides only an order and a page"));
  intent.add_search(form_decode(given.front().value));
  intent.decision.unlisted = intent.decision.refusal.reason == Reason::receiver_not_allowed;
}

// A read can name a fork's branch in its query, and rendered text has the titles of the issues that it
// mentions.
void check_read(const Request& request, std::string_view rest, GithubIntent& intent) {
  for (const Parameter& one : split_query(request.query(), "&;")) {
    if (is_word_of(plain_parameter_name(form_decode(one.name)), "ref sha") &&
        contains(form_decode(one.value), ":"))
      intent.refuse({Reason::receiver_not_allowed, "it names a branch of another repository"});
  }
  if (rest.starts_with("/readme") || rest.starts_with("/contents")) return;
  for (const Field& field : request.fields) {
    if (lower(field.name) != "accept") continue;
    if (const std::string types = lower(field.value); contains(types, ".html") || contains(types, ".full"))
      intent.refuse(
          {Reason::receiver_not_allowed, "text that is rendered as HTML quotes other repositories' issues"});
  }
}

// GitHub reads JSON under any type. Under that of a form, its framework may also find fields in it.
Json read_fields(const Request& request, const Body& body, GithubIntent& intent) {
  Refusal refusal;
  const std::string type = media_type(request, refusal);
  if (type.starts_with("multipart/") || (!type.ends_with("json") && contains(body.bytes(), "=")))
    refusal = unreadable("its Content-Type is not application/json");
  const Json root = refusal || body.bytes().empty() ? Json() : body.json(refusal);
  for (const auto& [key, value] : root.members()) {
    if (!github_catalog()["fields"].has(key))
      refusal = {
          Reason::operation_not_allowed,
          fmt::format("its body has `{}`, which is not known to stay in one repository", printable(key, 40))};
  }
  intent.refuse(std::move(refusal));
  return root;
}

void read_write(std::string_view kind, const Request& request, const Body* body, GithubIntent& intent) {
  if (!request.query().empty())
    return intent.refuse(unreadable("a write has its fields in the body, and none in the query"));
  if (body == nullptr && request.framing.has_body) {
    intent.decision.wants = Wants::body;
    return;
  }
  const Json fields = body != nullptr ? read_fields(request, *body, intent) : Json();
  for (const char* name : {"head", "ref", "branch", "base"}) {
    if (!fields[name].is_null() && !fields[name].is_string())
      intent.refuse(unreadable(fmt::format("its body has the wrong type for `{}`", name)));
  }
  intent.add_head(fields["head"].view());
  if (kind == "ref") intent.add_ref(fields[kind].text(), false);
  if (kind == "path" && fields["ref"])
    intent.refuse(unreadable("it names a ref in both its path and its body"));
  if (kind == "branch" || kind == "base") intent.add_branch(fields[kind].view());
}

}  // namespace

std::optional<GithubPath> GithubPath::parse(const GithubSite& site, std::string_view path) {
  if (!path.starts_with(site.base)) return std::nullopt;
  path.remove_prefix(site.base.size());
  const std::string_view whole = path;
  const auto take = [&] {
    const std::string_view segment = path.empty() ? path : cut(path.substr(1), "/").before;
    path.remove_prefix(std::min(segment.size() + 1, path.size()));
    return segment;
  };
  if (!path.empty() && !path.starts_with('/')) return std::nullopt;
  const std::string_view first = site.is_api() ? take() : "repos";
  GithubPath parsed{first == "repos" ? take() : "", take(), path};
  const bool is_named = first == "repos" ? !parsed.owner.empty() && !parsed.name.empty()
                                         : first == "repositories" && is_number(parsed.name);
  return is_named ? parsed : GithubPath{.rest = whole};
}

CatalogLists::Match GithubPath::route(const GithubSite& site, std::string_view method) const {
  const std::string call = fmt::format("{} {}", method == "HEAD" ? "GET" : method, rest.empty() ? "/" : rest);
  const CatalogLists& routes = github_catalog()[site.routes];
  if (!name.empty() && call == "GET /" && site.routes == "api") return {"read", "GET /"};
  const CatalogLists::Match match = routes["never"].has(call) ? CatalogLists::Match() : routes.find(call);
  return is_word_of(match.key, "account search") == name.empty() ? match : CatalogLists::Match();
}

GithubIntent read_github_rest(const GithubSite& site, const Request& request, const Body* body,
                              bool tells_subjects) {
  GithubIntent intent;
  const std::vector<std::string> readings =
      path_readings(request.path(), false).value_or(std::vector<std::string>());
  const std::optional<GithubPath> path =
      readings.empty() ? std::nullopt : GithubPath::parse(site, readings.front());
  const CatalogLists::Match route = path ? path->route(site, request.method) : CatalogLists::Match();
  const bool is_read = request.method == "GET" || request.method == "HEAD";
  if (path && !path->owner.empty() && (site.is_api() || !route.key.empty()))
    intent.add_repository(path->owner, path->name);
  if (route.key.empty() || !request.upgrade.empty() || (!is_read && path->owner.empty())) {
    intent.decision = Decision::unknown("it is not one of the operations that a `github` rule can allow");
    if (!intent.repositories.empty()) intent.decision.refusal.reason = Reason::operation_not_allowed;
    return intent;
  }
  for (const std::string& reading : readings) {
    const std::optional<GithubPath> other = GithubPath::parse(site, reading);
    if (!other || other->owner != path->owner || other->name != path->name ||
        other->route(site, request.method).pattern != route.pattern) {
      intent.refuse({Reason::ambiguous_path, "a server could read this path as one that no rule allows"});
    } else if (route.key == "path") {
      intent.add_ref(percent_decode(other->rest.substr(std::string_view("/git/").size())),
                     request.method == "DELETE");
    } else if (contains(other->rest, ":") &&
               is_word_of(cut(route.pattern, " ").after, "/compare/** /commits/** /tarball/** /zipball/**")) {
      intent.refuse({Reason::receiver_not_allowed, "it names a branch of another repository"});
    }
  }
  if (path->owner.empty() && !path->name.empty()) add_numbered(site, path->name, body, intent);
  if (route.key == "search") read_search(request, intent);
  if (site.is_api()) check_read(request, path->rest, intent);
  const std::string_view need = is_read                                         ? "read"
                                : route.key == "upload"                         ? "releases"
                                : is_word_of(route.key, "path ref branch base") ? "push"
                                                                                : route.key;
  if (!is_read) intent.needs = {need};
  if (!is_read && route.key != "upload") read_write(route.key, request, body, intent);
  if (need == "subject" && tells_subjects && !intent.decision.refusal)
    tell_subject(site, *path, body, intent);
  if (need == "subject" && !tells_subjects) intent.needs = {"issues"};
  intent.decision.is_read = is_read;
  intent.decision.operation = fmt::format("github {}", need == "subject" ? "issues" : need);
  return intent;
}

}  // namespace outgate
