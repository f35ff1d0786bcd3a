// What all lockfiles share, and those that are plain lines: requirements.txt, go.sum and Gemfile.lock.
#include "policy/packages/lockfile.hpp"

#include "base/error.hpp"
#include "policy/packages/parts.hpp"

namespace outgate {
namespace {

// `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
std::string without_marks(std::string_view text) {
  std::string plain(without_bom(text));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) std::erase(plain.erase(0, 2), '\0');
  return replace_all(plain, "\r\n", "\n");
}

}  // namespace

bool Pins::can_read(const Ecosystem& ecosystem) {
  return is_word_of(ecosystem.name, "npm pypi cargo go rubygems");
}

Pins Pins::parse(const Ecosystem& ecosystem, std::string_view text, const std::string& file_name) {
  Pins pins(ecosystem, file_name);
  const auto read = &ecosystem == &kNpm     ? &Pins::read_javascript
                    : &ecosystem == &kPypi  ? &Pins::read_python
                    : &ecosystem == &kCargo ? &Pins::read_toml
                    : &ecosystem == &kGo    ? &Pins::read_go
                                            : &Pins::read_bundler;
  (pins.*read)(without_marks(text));
  return pins;
}

void Pins::add(std::string_view name, std::string_view version) {
  versions_[ecosystem_->canonical != nullptr ? ecosystem_->canonical(name) : std::string(name)].insert(
      ecosystem_ == &kPypi ? python_version(version) : std::string(version));
}

bool Pins::has(const std::string& name, std::string_view version) const {
  const auto found = versions_.find(name);
  if (found == versions_.end() || version.empty()) return found != versions_.end();
  if (ecosystem_ != &kPypi) return found->second.contains(std::string(version));
  // `==1.0` also takes `1.0+cpu`.
  return found->second.contains(python_version(version)) ||
         found->second.contains(python_version(cut(version, "+").before));
}

void Pins::require_version(std::string_view format, std::string_view given, uint64_t lowest,
                           uint64_t highest) const {
  const uint64_t major = parse_unsigned(cut(given, ".").before).value_or(0);
  if (major >= lowest && major <= highest) return;
  fail("{}: this {} has version `{}`, and Outgate reads {}", file_name_, format, printable(given, 20),
       lowest == highest ? std::to_string(lowest) : fmt::format("{} to {}", lowest, highest));
}

void Pins::read_python(std::string_view text) {
  const bool is_toml = std::ranges::any_of(split(text, "\n"), [](std::string_view line) {
    return line.starts_with('[') || line.starts_with("version = ");
  });
  is_toml ? read_toml(text) : read_requirements(text);
}

void Pins::read_requirements(std::string_view text) {
  int number = 0;
  for (const std::string_view whole : split(text, "\n")) {
    ++number;
    const std::string_view line = trim(cut(cut(cut(whole, "#").before, ";").before, " --").before, " \t\r\\");
    const std::string_view option = line.substr(0, line.find_first_of(" =\t"));
    if (line.starts_with("-r") || line.starts_with("-c") || is_word_of(option, "--requirement --constraint"))
      fail("{}:{}: another file is named here; give `lockfile` one file that pins everything", file_name_,
           number);
    if (line.empty() || line.starts_with('-')) continue;

    const Halves halves = cut(line, "==");
    const std::string_view name = trim(cut(halves.before, "[").before), version = trim(halves.after, " \t=");
    if (!is_part(name, "-._", 128) || !is_version(version, "-._+!")) {
      fail("{}:{}: `{}` is not pinned; write NAME==VERSION, as `pip freeze` and `uv pip compile` do",
           file_name_, number,
           printable(contains(line, "@") ? cut(line, " ").before.substr(0, 8) : line, 60));
    }
    add(name, version);
  }
}

void Pins::read_go(std::string_view text) {
  int number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    const std::vector<std::string_view> words = split_words(line, " \t");
    if (words.empty()) continue;
    if (words.size() != 3 || !words[1].starts_with('v') || !contains(words[2], ":"))
      fail("{}:{}: this is not a line of go.sum, which are MODULE VERSION HASH", file_name_, number);
    add(words[0], cut(words[1], "/").before);
  }
}

// A section starts in the first column. Under GEM, a gem is indented by four, and what it needs by six.
void Pins::read_bundler(std::string_view text) {
  std::string_view section;
  bool is_lockfile = false;
  int number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    const size_t indent = line.find_first_not_of(' ');
    if (indent == 0) section = trim(line);
    if (indent == 0 && !is_made_of(section, " "))
      fail("{}:{}: this is not a section of a Gemfile.lock", file_name_, number);
    is_lockfile = is_lockfile || section == "DEPENDENCIES";
    if (section == "BUNDLED WITH" && indent > 0 && !trim(line).empty()) add("bundler", trim(line));
    if (section != "GEM" || indent != 4) continue;
    const Halves halves = cut(trim(line), " (");
    if (!halves.after.ends_with(')')) fail("{}:{}: this is not NAME (VERSION)", file_name_, number);
    add(halves.before, halves.after.substr(0, halves.after.find_first_of("-)")));
  }
  if (!is_lockfile) fail("{}:1: this is not a Gemfile.lock, since it has no DEPENDENCIES", file_name_);
}

}  // namespace outgate
