#include "policy/operations/push_rules.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/operations/git_push.hpp"
#include "policy/yaml/document.hpp"

namespace outgate {
namespace {

Glob parse_ref_pattern(std::string_view text) {
  if (text == "*") text = "refs/*";
  if (is_word_of(lower(text), "true yes on all"))
    fail(
        "`push` lists the refs that may be pushed; write `refs/heads/*` for every branch, or a narrower "
        "pattern");
  if (is_word_of(lower(text), "false no off"))
    fail("`push` lists the refs that may be pushed; for none, remove it");
  if (!text.starts_with("refs/")) fail("`{0}` is not a whole ref; write `refs/heads/{0}`", text);
  if (!is_ref_name(replace_all(text, "*", "x"))) fail("`{}` is not a ref that git would take", text);
  return {std::string(text), Glob::kNoSeparator};
}

}  // namespace

PushRules PushRules::read(const Node& rule) {
  PushRules rules;
  if (const Node* list = rule.find("push")) {
    for (const Node& ref : list->items()) {
      const bool is_spared = ref.text().starts_with('!');
      const Glob pattern =
          ref.locate([&] { return parse_ref_pattern(ref.text().substr(is_spared ? 1 : 0)); });
      is_spared ? rules.spared.push_back(pattern.folded()) : rules.refs.push_back(pattern);
    }
    if (rules.refs.empty()) list->reject("`push` only leaves refs out; also list some, such as refs/heads/*");
  }
  if (const Node* flag = rule.find("delete")) {
    rules.may_delete = flag->boolean();
    if (rules.may_delete && rules.refs.empty())
      flag->reject("`delete` has no effect without `push`; list the refs there");
  }
  return rules;
}

Refusal PushRules::check_any() const {
  if (!refs.empty()) return {};
  return {Reason::operation_not_allowed, "this repository may be fetched, but not pushed to",
          "to allow a push, list its refs under the rule's `push` in a policy file"};
}

Refusal PushRules::check(std::string_view ref, bool deletes) const {
  if (refs.empty()) return check_any();
  // Some servers keep refs as files whose names ignore case.
  if (any_matches(spared, lower(ref)))
    return {Reason::operation_not_allowed,
            fmt::format("{} may not be pushed to; push another branch", printable(ref, 100)),
            "to allow it, take its `!` entry out of the rule's `push`"};
  if (!any_matches(refs, ref)) {
    std::vector<std::string> patterns;
    std::ranges::transform(refs, std::back_inserter(patterns), &Glob::text);
    return {Reason::operation_not_allowed,
            fmt::format("{} may not be pushed to, only {}", printable(ref, 100), join(patterns, ", ")),
            "to allow it, list it under the rule's `push`"};
  }
  if (!deletes || may_delete) return {};
  return {Reason::operation_not_allowed, fmt::format("{} may not be deleted", printable(ref, 100)),
          "to allow that, give the rule `delete: true`"};
}

bool PushRules::may_name(std::string_view ref) const {
  const std::string folded = lower(ref);
  return !any_matches(spared, folded) &&
         std::ranges::any_of(refs, [&](const Glob& pattern) { return pattern.folded().matches(folded); });
}

}  // namespace outgate
