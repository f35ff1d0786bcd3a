#include "policy/operations/graphql_document.hpp"

#include <set>
#include <utility>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "policy/body.hpp"

namespace outgate {
namespace {

using Selections = GraphqlDocument::Selections;

constexpr std::string_view kNotValid = "is not valid GraphQL";

bool is_name_part(char c) { return is_alphanumeric(c) || c == '_'; }

// Whatever lexers disagree about is a fault: control characters, and line ends other than CR and LF.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  // Empty at the end, and after a fault.
  std::string_view next() {
    skip_ignored();
    if (rest_.empty() || !ok_) return {};
    const char c = rest_.front();
    const size_t size = rest_.starts_with("...")             ? 3
                        : c == '"'                           ? string_size()
                        : c == '-' || is_digit(c)            ? number_size()
                        : is_name_part(c)                    ? run_of(0, is_name_part)
                        : contains("!$&():=@[]{}|", {&c, 1}) ? 1
                                                             : 0;
    ok_ = size > 0;
    const std::string_view token = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return token;
  }
  bool ok() const { return ok_; }

 private:
  template <typename Test>
  size_t run_of(size_t from, Test test) const {
    return static_cast<size_t>(std::find_if_not(rest_.begin() + from, rest_.end(), test) - rest_.begin());
  }

  void skip_ignored() {
    for (size_t size = 1; size > 0 && ok_; rest_.remove_prefix(size)) {
      size =
          rest_.starts_with("\xef\xbb\xbf") ? 3 : std::min(rest_.find_first_not_of(" \t\r\n,"), rest_.size());
      if (!rest_.starts_with('#')) continue;
      size = run_of(0, [](char c) { return !is_control(c) || c == '\t'; });
      const std::string_view comment = rest_.substr(0, size);
      // Some lexers end a comment at a lone CR, and some do not.
      const std::string_view end = rest_.substr(size);
      ok_ = (end.empty() || end.starts_with('\n') || end.starts_with("\r\n")) &&
            !contains(comment, "\xe2\x80\xa8") && !contains(comment, "\xe2\x80\xa9") &&
            !contains(comment, "\xc2\x85");
    }
  }

  size_t number_size() const {
    size_t at = rest_.starts_with('-') ? 1 : 0;
    const auto digits = [&] { return std::exchange(at, run_of(at, is_digit)) < at; };
    const auto take = [&](std::string_view any) {
      return at < rest_.size() && contains(any, rest_.substr(at, 1)) && ++at > 0;
    };
    if (!digits() || (take(".") && !digits())) return 0;
    if (take("eE")) {
      take("+-");
      if (!digits()) return 0;
    }
    return at < rest_.size() && (is_name_part(rest_[at]) || rest_[at] == '.') ? 0 : at;
  }

  size_t string_size() const {
    const bool is_block = rest_.starts_with(R"(""")");
    for (size_t at = is_block ? 3 : 1; at < rest_.size(); ++at) {
      const std::string_view here = rest_.substr(at);
      if (is_control(here.front()) && !contains(is_block ? "\t\r\n" : "\t", here.substr(0, 1))) return 0;
      if (is_block && here.starts_with(R"(\\""")")) return 0;
      if (here.starts_with(is_block ? R"(""")" : R"(")"))
        return is_block && here.starts_with(R"("""")") ? 0 : at + (is_block ? 3 : 1);
      if (is_block && here.starts_with(R"(\""")")) at += 3;
      if (is_block || !here.starts_with('\\')) continue;
      if (here.size() < 2 || !contains(R"("\/bfnrtu)", here.substr(1, 1))) return 0;
      ++at;
    }
    return 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

// After a fault there are no more tokens, so every loop ends.
class Parser {
 public:
  Parser(std::string_view text, size_t& tokens) : lexer_(text), tokens_(tokens) { advance(); }

  GraphqlDocument read() && {
    std::set<std::string_view> names;
    while (!token_.empty()) {
      GraphqlDocument::Definition definition{token_ == "{" ? "query" : name()};
      if (is_name()) definition.name = name();
      if (definition.type == "fragment") {
        expect("on");
        name();
      } else if (definition.type != "query" && definition.type != "mutation" &&
                 definition.type != "subscription") {
        fail(kNotValid);
      } else if (take("(")) {
        while (!token_.empty() && !take(")")) variable(definition);
      }
      directives(0);
      selections(definition.top, 0);
      const bool is_new = definition.type == "fragment"
                              ? document_.fragments.emplace(definition.name, std::move(definition.top)).second
                              : names.insert(definition.name).second;
      if (!is_new) fail("defines a name twice");
      if (definition.type != "fragment") document_.operations.push_back(std::move(definition));
    }
    if (document_.operations.empty()) fail("has no operation");
    return std::move(document_);
  }

 private:
  void fail(std::string_view why) {
    if (document_.fault.empty()) document_.fault = why;
    token_ = {};
  }
  void advance() {
    token_ = document_.fault.empty() ? lexer_.next() : "";
    if (!lexer_.ok()) fail(kNotValid);
    if (++tokens_ > GraphqlDocument::kMaxTokens) fail("is too long");
  }
  bool take(std::string_view token) {
    const bool is_next = token_ == token;
    if (is_next) advance();
    return is_next;
  }
  void expect(std::string_view token) {
    if (!take(token)) fail(kNotValid);
  }
  bool is_name() const {
    return !token_.empty() && is_name_part(token_.front()) && !is_digit(token_.front());
  }
  std::string_view name() {
    const std::string_view found = token_;
    is_name() ? advance() : fail(kNotValid);
    return found;
  }
  // Whether a list goes on.
  bool before(std::string_view end, int depth) {
    if (depth > GraphqlDocument::kMaxDepth) fail("is nested too deeply");
    if (token_.empty()) fail(kNotValid);
    return !token_.empty() && !take(end);
  }

  // The text of what `read` takes.
  template <typename Read>
  std::string_view text_of(Read read) {
    const char* start = token_.data();
    read();
    return token_.empty() ? std::string_view() : std::string_view(start, token_.data());
  }

  void variable(GraphqlDocument::Definition& definition) {
    expect("$");
    const std::string_view given = name();
    expect(":");
    int lists = 0;
    while (take("[")) ++lists;
    name();
    for (take("!"); lists > 0; --lists, take("!")) expect("]");
    if (!definition.defaults.emplace(given, take("=") ? text_of([&] { value(0); }) : "null").second)
      fail("defines a name twice");
    directives(0);
  }
  void pairs(std::string_view end, int depth) {
    while (before(end, depth)) {
      name();
      expect(":");
      value(depth + 1);
    }
  }
  void value(int depth) {
    if (take("[")) {
      while (before("]", depth)) value(depth + 1);
    } else if (take("{")) {
      pairs("}", depth);
    } else if (take("$") || is_name()) {
      name();
    } else {
      token_.starts_with('"') || token_.starts_with('-') || (!token_.empty() && is_digit(token_.front()))
          ? advance()
          : fail(kNotValid);
    }
  }
  void directives(int depth) {
    while (take("@")) {
      name();
      if (take("(")) pairs(")", depth);
    }
  }
  void selections(Selections& level, int depth) {
    expect("{");
    while (before("}", depth)) {
      if (!take("...")) {
        GraphqlDocument::Selected& field = level.fields.emplace_back(GraphqlDocument::Selected{name()});
        field.name = take(":") ? name() : field.key;
        field.arguments = text_of([&] {
          if (take("(")) pairs(")", depth);
        });
        directives(depth);
        if (token_ == "{") selections(field.inner, depth + 1);
      } else if (is_name() && token_ != "on") {
        level.spreads.push_back(name());
        directives(depth);
      } else {
        if (take("on")) name();
        directives(depth);
        selections(level, depth + 1);
      }
    }
  }

  Lexer lexer_;
  std::string_view token_;
  size_t& tokens_;
  GraphqlDocument document_;
};

// Writes values that have been parsed once already as JSON.
class JsonTranslator {
 public:
  JsonTranslator(const GraphqlDocument::Definition& operation, const Json& variables, size_t room,
                 Refusal& refusal)
      : operation_(operation), variables_(variables), room_(room), refusal_(refusal) {}

  void translate(std::string_view text, bool is_default) {
    Lexer lexer(text);
    std::string_view next = lexer.next();
    for (std::string_view token; !(token = std::exchange(next, lexer.next())).empty() && !refusal_;) {
      const bool ends = token == ")" || token == "}" || token == "]";
      if (!ends && token != ":" && !json.empty() && !contains("{[:,", {&json.back(), 1})) json += ',';
      if (token == "$") {
        is_default ? add_fault() : add_variable(std::exchange(next, lexer.next()));
      } else if (token == "(" || token == ")") {
        json += ends ? '}' : '{';
      } else if (token.starts_with(R"(""")")) {
        json += JsonObject::quote(token.substr(3, token.size() - 6));
      } else if (is_name_part(token.front()) && !is_digit(token.front()) &&
                 (next == ":" || !is_word_of(token, "true false null"))) {
        json += JsonObject::quote(token);
      } else {
        json += replace_all(token, "\t", "\\t");
      }
      if (json.size() > room_)
        refusal_ = {Reason::limit_exceeded, "the arguments in its query are too large"};
    }
  }

  std::string json;

 private:
  void add_fault() { refusal_ = unreadable("its query uses a variable that it does not define"); }
  void add_variable(std::string_view name) {
    const auto defined = operation_.defaults.find(name);
    if (defined == operation_.defaults.end()) return add_fault();
    const Json given = sole_member(variables_, name, refusal_);
    given ? static_cast<void>(json += given.dump()) : translate(defined->second, true);
    room_ -= std::min(room_, variables_.members().size());  // The search for it takes time too.
  }

  const GraphqlDocument::Definition& operation_;
  const Json& variables_;
  size_t room_;
  Refusal& refusal_;
};

}  // namespace

bool GraphqlDocument::Selections::is_empty() const { return fields.empty() && spreads.empty(); }

Json graphql_arguments(const GraphqlDocument::Selected& field, const GraphqlDocument::Definition& operation,
                       const Json& variables, size_t& room, Refusal& refusal) {
  constexpr size_t kMaxVariables = 1000;
  // Some servers take a string that holds them.
  if (!variables.is_null() && !variables.is_object())
    refusal = unreadable("its `variables` are not an object");
  if (variables.members().size() > kMaxVariables)
    refusal = {Reason::limit_exceeded, "it has more than 1000 variables"};
  JsonTranslator translator(operation, variables, room, refusal);
  translator.translate(field.arguments.empty() ? "()" : field.arguments, false);
  room -= std::min(room, translator.json.size() + kMaxVariables);
  return refusal ? Json() : Body(translator.json).json(refusal);
}

GraphqlDocument GraphqlDocument::parse(std::string_view text, size_t& tokens) {
  return Parser(text, tokens).read();
}

std::vector<const GraphqlDocument::Selected*> GraphqlDocument::fields_of(const Selections& selections,
                                                                         size_t* steps) const {
  static const Selected unknown{kUnknownFragment, kUnknownFragment};
  std::vector<const Selected*> fields;
  std::set<std::string_view> seen;
  for (std::vector<const Selections*> open = {&selections}; !open.empty();) {
    const Selections& level = *open.back();
    open.pop_back();
    for (const Selected& field : level.fields) fields.push_back(&field);
    if (steps != nullptr) *steps += level.spreads.size();
    for (const std::string_view spread : level.spreads) {
      const auto fragment = fragments.find(spread);
      if (fragment == fragments.end()) fields.push_back(&unknown);
      if (fragment != fragments.end() && seen.insert(spread).second) open.push_back(&fragment->second);
    }
  }
  return fields;
}

}  // namespace outgate
