// GitHub's GraphQL API. A call is walked through the catalog's views, which keep it to the repositories that
// its top fields name. An id says nothing by itself, so GitHub is asked whose each one is.
#include <fmt/format.h>

#include "base/encoding.hpp"
#include "base/json_writer.hpp"
#include "policy/github/intent.hpp"
#include "policy/operations/graphql_call.hpp"

namespace outgate {
namespace {

using Selected = GraphqlDocument::Selected;

constexpr size_t kMaxIdLength = 256;
constexpr size_t kMaxSteps = 50'000;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxLinks = 64;

// Only these types have an answer, and all their fields in the view `own` stay in their repository.
constexpr std::string_view kWhose =
    "query OutgateOwner($id: ID!) { node(id: $id) { __typename ... on Repository { nameWithOwner } "
    "... on Issue { repository { nameWithOwner } } ... on PullRequest { repository { nameWithOwner } } "
    "... on IssueComment { repository { nameWithOwner } pullRequest { id } } "
    "... on PullRequestReview { repository { nameWithOwner } } "
    "... on PullRequestReviewComment { repository { nameWithOwner } } "
    "... on PullRequestReviewThread { repository { nameWithOwner } } ... on Label { repository { "
    "nameWithOwner } } "
    "... on Milestone { repository { nameWithOwner } } ... on Release { repository { nameWithOwner } } "
    "... on Ref { repository { nameWithOwner } prefix name } } }";

// `OWNER/NAME TYPE REF`
std::string read_whose(const Json& reply) {
  const Json node = reply["data"]["node"];
  const std::string_view name = (node["repository"] ? node["repository"] : node)["nameWithOwner"].view();
  if (name.empty() || reply["errors"]) return "";
  return fmt::format("{} {} {}{}", name,
                     node["pullRequest"].is_object() ? "PullRequest" : node["__typename"].view(),
                     node["prefix"].view(), node["name"].view());
}

class CallWalker {
 public:
  CallWalker(const GraphqlCall& call, GithubIntent& intent) : call_(call), intent_(intent) {}

  void read_top();
  void resolve(const GithubSite& site, const Body* body);

 private:
  struct Id {
    std::string text;
    enum class Role { any, subject, written_ref, deleted_ref } role;
  };

  Json arguments_of(const Selected& field);
  void read_query_field(const Selected& field);
  void read_mutation(const Selected& field);
  void read_input(std::string_view mutation, const Json& input, bool is_branch);
  void read_refs(std::string_view mutation, const Json& input);
  void add_ids(const Json& value, Id::Role role);
  void walk(const Selected& field, std::string_view view);

  const GraphqlCall& call_;
  GithubIntent& intent_;
  std::vector<Id> ids_;
  std::vector<std::string> heads_;
  std::vector<std::string> keys_;  // Those that lead to the field that is being walked.
  size_t steps_ = 0;
};

Json CallWalker::arguments_of(const Selected& field) {
  Refusal refusal;
  Json arguments = call_.arguments_of(field, refusal);
  intent_.refuse(std::move(refusal));
  return arguments;
}

void CallWalker::read_top() {
  if (call_.operation.type == "subscription")
    intent_.refuse({Reason::operation_not_allowed, "no rule allows a GraphQL subscription"});
  for (const Selected* field : call_.top_fields()) {
    if (intent_.decision.refusal) return;
    if (field->name == "__typename") continue;
    call_.operation.type == "mutation" ? read_mutation(*field) : read_query_field(*field);
  }
}

void CallWalker::read_query_field(const Selected& field) {
  const Json arguments = arguments_of(field);
  if (field.name == "repository") intent_.add_repository(arguments["owner"].view(), arguments["name"].view());
  if (field.name == "node" || field.name == "nodes")
    add_ids(arguments[field.name == "node" ? "id" : "ids"], Id::Role::any);
  if (field.name == "search") {
    if (!is_word_of(arguments["type"].view(), "ISSUE ISSUE_ADVANCED"))
      intent_.refuse({Reason::operation_not_allowed, "only issues and pull requests can be searched for"});
    intent_.add_search(arguments["query"].view());
  }
  walk(field, "query");
}

void CallWalker::read_mutation(const Selected& field) {
  const std::string_view need = github_catalog()["mutations"].find(field.name).key;
  if (need.empty())
    return intent_.refuse(
        {Reason::operation_not_allowed,
         fmt::format("a `github` rule cannot allow the mutation `{}`", printable(field.name, 60))});
  intent_.needs.insert(need);
  const Json arguments = arguments_of(field), input = arguments["input"];
  const size_t before = ids_.size();
  read_input(field.name, input, false);
  read_refs(field.name, input);
  const bool has_subject = std::ranges::any_of(std::span(ids_).subspan(before),
                                               [](const Id& id) { return id.role == Id::Role::subject; });
  if (arguments.members().size() != 1 || (need == "subject" && !has_subject) ||
      (ids_.size() == before && input["branch"]["repositoryNameWithOwner"].is_null()))
    intent_.refuse(unreadable(fmt::format("`{}` does not say by its `input` what it changes", field.name)));
  keys_ = {std::string(field.key)};
  for (const Selected* inner : call_.document.fields_of(field.inner, &steps_)) walk(*inner, "own");
}

void CallWalker::read_input(std::string_view mutation, const Json& input, bool is_branch) {
  const bool is_on_subject = github_catalog()["mutations"]["subject"].has(mutation);
  if (!input.is_object()) intent_.refuse(unreadable("its input has the wrong type"));
  for (const auto& [key, value] : input.members()) {
    if (value.is_null() || value.items().empty()) continue;
    const std::string_view kind = github_catalog()["inputs"].find(key).key;
    if (kind.empty()) {
      intent_.refuse({Reason::operation_not_allowed,
                      fmt::format("its input has `{}`, which is not known to stay in one repository",
                                  printable(key, 40))});
    } else if (kind == "groups") {
      for (const Json& item : value.items()) read_input(mutation, item, key == "branch");
    } else if (kind == "ids") {
      add_ids(value, key == "refId" || is_branch
                         ? (mutation == "deleteRef" ? Id::Role::deleted_ref : Id::Role::written_ref)
                     : is_on_subject && !key.starts_with("labelId") ? Id::Role::subject
                                                                    : Id::Role::any);
    }
  }
}

void CallWalker::read_refs(std::string_view mutation, const Json& input) {
  for (const char* key : {"headRefName", "head"}) {
    if (input[key].is_null()) continue;
    if (!input[key].is_string())
      intent_.refuse(unreadable(fmt::format("its input has the wrong type for `{}`", key)));
    if (contains(input[key].view(), ":")) add_once(heads_, input[key].text());
  }
  if (mutation == "createRef") intent_.add_ref(input["name"].text(), false);
  if (mutation == "mergeBranch") intent_.add_branch(input["base"].view());
  const Json branch = input["branch"];
  if (branch && !branch.is_object()) intent_.refuse(unreadable("its input has the wrong type for `branch`"));
  if (branch["branchName"].is_null() && branch["repositoryNameWithOwner"].is_null()) return;
  const Halves name = cut(branch["repositoryNameWithOwner"].view(), "/");
  intent_.add_repository(name.before, name.after);
  intent_.add_branch(branch["branchName"].view());
}

void CallWalker::add_ids(const Json& value, Id::Role role) {
  for (const Json& id : value.items()) {
    if (!is_made_of(id.view(), "-_=+/") || id.view().size() > kMaxIdLength)
      return intent_.refuse(unreadable("it has an id in a form that GitHub's do not have"));
    if (ids_.size() == GithubIntent::kMaxInquiries)
      return intent_.refuse(
          {Reason::limit_exceeded, fmt::format("it has more than {} ids", GithubIntent::kMaxInquiries)});
    ids_.push_back({id.text(), role});
  }
}

void CallWalker::walk(const Selected& field, std::string_view view) {
  if (++steps_ > kMaxSteps || keys_.size() > kMaxDepth || intent_.links.size() > kMaxLinks)
    intent_.refuse({Reason::limit_exceeded, "its query is too large or too deep to be judged"});
  // A reply's objects are told apart by this key.
  if (field.key == "url" && field.name != "url") intent_.refuse(unreadable("its query has the alias `url`"));
  if (intent_.decision.refusal || field.name == "__typename") return;
  const CatalogLists& here = github_catalog()["views"][view];
  if (field.inner.is_empty()) {
    if (here["linked"].has(field.name)) {
      intent_.links.insert(keys_);
      return;
    }
    if (here["values"].has(field.name) && !here["barred"].has(field.name) &&
        field.name != GraphqlDocument::kUnknownFragment)
      return;
  }
  for (const auto& [next, names] : here.inner) {
    if (field.inner.is_empty() || !github_catalog()["views"].inner.contains(next) || !names.has(field.name))
      continue;
    keys_.emplace_back(field.key);
    for (const Selected* inner : call_.document.fields_of(field.inner, &steps_)) walk(*inner, next);
    keys_.pop_back();
    return;
  }
  intent_.refuse(
      {Reason::receiver_not_allowed,
       fmt::format("the field `{}`{} is not known to stay in one repository", printable(field.name, 60),
                   keys_.empty() ? "" : fmt::format(" of `{}`", printable(keys_.back(), 60))),
       "no key of a `github` rule allows it; ask for fewer fields"});
}

void CallWalker::resolve(const GithubSite& site, const Body* body) {
  for (const Id& id : ids_) {
    if (intent_.decision.refusal) return;
    const std::string* answer = intent_.ask(
        body,
        {site.graphql,
         JsonObject().text("query", kWhose).raw("variables", JsonObject().text("id", id.text).done()).done(),
         id.text.size(), read_whose});
    if (answer == nullptr) return;
    const Halves name = cut(*answer, " "), type = cut(name.after, " ");
    intent_.add_repository(cut(name.before, "/").before, cut(name.before, "/").after);
    if (id.role == Id::Role::subject)
      intent_.needs.insert(type.before == "Release"                 ? "releases"
                           : type.before.starts_with("PullRequest") ? "pull_requests"
                                                                    : "issues");
    if (id.role >= Id::Role::written_ref)
      intent_.add_ref(std::string(type.after), id.role == Id::Role::deleted_ref);
  }
  intent_.needs.erase("subject");
  for (const std::string& head : heads_) intent_.add_head(head);
}

}  // namespace

GithubIntent read_github_graphql(const GithubSite& site, const Request& request, const Body* body) {
  GithubIntent intent;
  if (request.method != "POST" || !request.query().empty()) {
    intent.refuse(unreadable("GitHub's GraphQL calls are sent by POST, with no query in the URL"));
    return intent;
  }
  size_t calls = 0;
  Decision read = read_graphql(request, body, [&](const GraphqlCall& call) {
    if (++calls > 1) return unreadable("GitHub takes one GraphQL call in a request, and this is a batch");
    CallWalker walker(call, intent);
    walker.read_top();
    walker.resolve(site, body);
    return intent.decision.refusal;
  });
  intent.refuse(std::move(read.refusal));
  add_findings(intent.decision, {.wants = read.wants, .operation = read.operation});
  return intent;
}

}  // namespace outgate
