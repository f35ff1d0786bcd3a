#include "policy/github/intent.hpp"

#include <fmt/format.h>

#include "base/encoding.hpp"

namespace outgate {
namespace {

constexpr size_t kMaxNameLength = 100;
constexpr size_t kMaxRepositories = 64;
constexpr size_t kMaxSearchLength = 4096;

// The words that stand outside every quote and bracket. Nothing if those do not pair up, or are mixed.
std::optional<std::vector<std::string>> outer_words(std::string_view text) {
  std::string outer;
  int depth = 0;
  bool in_quotes = false;
  for (const char c : text) {
    const bool was_outside = depth == 0 && !in_quotes;
    in_quotes = in_quotes != (c == '"');
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (depth < 0 || (in_quotes && (c == '(' || c == ')'))) return std::nullopt;
    outer += was_outside ? c : '_';
  }
  const std::vector<std::string_view> words = split_words(outer, " ");
  return depth == 0 && !in_quotes ? std::optional(std::vector<std::string>(words.begin(), words.end()))
                                  : std::nullopt;
}

}  // namespace

const CatalogLists& github_catalog() {
  static const CatalogLists catalog = CatalogLists::read("github");
  return catalog;
}

void GithubIntent::refuse(Refusal refusal) {
  if (!decision.refusal) decision.refusal = std::move(refusal);
}

void GithubIntent::add_repository(std::string_view owner, std::string_view name) {
  std::string folded = lower(name);
  while (folded.ends_with(".git")) folded.resize(folded.size() - 4);
  if (!is_made_of(owner, "-_") || !is_made_of(folded, "-_.") ||
      std::max(owner.size(), name.size()) > kMaxNameLength)
    return refuse(unreadable("it names a repository in a form that GitHub does not have"));
  if (repositories.size() == kMaxRepositories)
    return refuse(
        {Reason::limit_exceeded, fmt::format("it names more than {} repositories", kMaxRepositories)});
  add_once(repositories, lower(owner) + '/' + folded);
}

void GithubIntent::add_head(std::string_view head) {
  const Halves halves = cut(head, ":");
  if (contains(halves.after, ":"))
    return refuse({Reason::receiver_not_allowed, "its head is in another repository"});
  if (!halves.found) return;
  for (const std::string& base : std::vector(repositories))
    add_repository(halves.before, cut(base, "/").after);
}

void GithubIntent::add_branch(std::string_view branch) {
  if (branch.empty())
    return refuse(
        {Reason::operation_not_allowed, "it names no branch, so it would change the default one; name it"});
  if (branch == "HEAD" || branch.starts_with("refs/") || branch.starts_with("heads/"))
    return refuse(unreadable("its branch could be read as a whole ref; give the branch's name alone"));
  add_ref(fmt::format("refs/heads/{}", branch), false);
}

void GithubIntent::add_ref(std::string ref, bool deletes) {
  if (!is_ref_name(ref)) return refuse(unreadable("it names a ref that git would not take"));
  refs.push_back({std::move(ref), deletes});
}

// Terms beside `repo:` narrow a search, but `OR` and further scopes widen it. Even its count would tell of
// what other repositories hold.
void GithubIntent::add_search(std::string_view text) {
  const Refusal unconfined{
      Reason::receiver_not_allowed,
      "a search must have repo:OWNER/REPO outside quotes and brackets, and no OR or other scope"};
  const std::string folded = lower(text.substr(0, kMaxSearchLength + 1));
  const std::optional<std::vector<std::string>> words = outer_words(folded);
  // Typographic quotes and spaces start with those two bytes.
  if (!words || folded.size() > kMaxSearchLength || contains(folded, "\\") || contains(folded, "\xe2\x80") ||
      std::ranges::any_of(folded, is_control))
    return refuse(unconfined);
  ptrdiff_t scopes = 0;
  for (size_t i = 0; i < words->size(); ++i) {
    const std::string_view word = (*words)[i];
    if (!word.starts_with("repo:") ||
        (i > 0 && ((*words)[i - 1].ends_with("not") || (*words)[i - 1].ends_with('-'))))
      continue;
    add_repository(cut(word.substr(5), "/").before, cut(word, "/").after);
    ++scopes;
  }
  bool is_confined = scopes > 0;
  for (std::string_view rest = folded; !rest.empty();) {
    const auto size = static_cast<size_t>(std::ranges::find_if_not(rest, is_alphanumeric) - rest.begin());
    const std::string_view word = rest.substr(0, size), after = rest.substr(size, 1);
    const bool is_in_name = after == "-" || after == "/" || after == "_" || after == ".";
    is_confined = is_confined && (word != "or" || is_in_name);
    scopes -= after == ":" && is_word_of(word, "repo org user owner enterprise") ? 1 : 0;
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
  if (!is_confined || scopes != 0) refuse(unconfined);
}

const std::string* GithubIntent::ask(const Body* body, Inquiry inquiry) {
  const std::string* answer = body != nullptr ? body->answer_to(inquiry.key()) : nullptr;
  if (answer == nullptr && decision.wants == Wants::nothing) {
    decision.wants = body != nullptr ? Wants::answer : Wants::body;
    decision.inquiry = std::make_shared<Inquiry>(std::move(inquiry));
  }
  if (answer == nullptr || !answer->empty()) return answer;
  refuse({Reason::receiver_not_allowed, "GitHub did not say which repository one of its ids is in"});
  return nullptr;
}

}  // namespace outgate
