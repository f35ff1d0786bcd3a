#include "policy/match/secret_shapes.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <array>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstring>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "policy/match/unbroken.hpp"

namespace outgate {
namespace {

struct Shape {
  std::string_view kind;
  std::string_view starts;  // With spaces between. Every match begins with one.
  std::string_view pattern;
};

// A pattern ends where it is sure, so that it needs little text. A key's first line of base64 tells it from a
// program that only knows its header.
constexpr auto kShapes = std::to_array<Shape>({
    {"private_key", "-----BEGIN",
     R"(-----BEGIN[ +A-Z0-9]{1,16}PRIVATE[ +]KEY(?:[ +]BLOCK)?-----(?:(?:[\s"',+]|\\+[rn]|[A-Za-z-]+: [^\n\\]*)*[A-Za-z0-9][A-Za-z0-9+/\\]{39}|(?:[^\n]*\n){1,6}[^\n]*?[A-Za-z0-9][A-Za-z0-9+/]{59}|[^\n]*?\\n[^\n]*?[A-Za-z0-9][A-Za-z0-9+/]{59}))"},
    {"aws_key", "AKIA ASIA", R"(A[KS]IA[A-Z2-7]{16}(?:[^A-Za-z0-9/]|$))"},
    {"aws_key", "secret_access_key SECRET_ACCESS_KEY SecretAccessKey",
     R"((?:secret_access_key|SECRET_ACCESS_KEY|SecretAccessKey)[ \t+"'\\]{0,8}[=:][ \t+"'\\]{0,8}[A-Za-z0-9+/]{40}(?:[^A-Za-z0-9/]|$))"},
    {"github_token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
     R"(gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59})"},
    {"gitlab_token", "glpat- gldt- glrt-", R"(gl(?:pat|dt|rt)-[\w-]{20})"},
    {"slack_token", "xoxb- xoxp- xapp-",
     R"(xox[bp]-\d{8,14}-[A-Za-z0-9-]{24}|xapp-\d-[A-Z0-9]{8,14}-[A-Za-z0-9-]{24})"},
    {"anthropic_key", "sk-ant-", R"(sk-ant-[a-z]{3,5}\d\d-[\w-]{32})"},
    {"openai_key", "sk-proj- sk-svcacct- sk-admin-", R"(sk-(?:proj|svcacct|admin)-[\w-]{40})"},
    {"openrouter_key", "sk-or-v1-", R"(sk-or-v1-[0-9a-f]{64})"},
    {"google_key", "AIzaSy ya29.", R"(AIzaSy[\w-]{33}|ya29\.[\w.-]{60})"},
    {"stripe_key", "sk_live_ rk_live_", R"([sr]k_live_[A-Za-z0-9]{24})"},
    {"npm_token", "npm_", R"(npm_[A-Za-z0-9]{36}\b)"},
    {"pypi_token", "pypi-AgE", R"(pypi-AgE[\w-]{50})"},
    {"huggingface_token", "hf_", R"(hf_[A-Za-z]{34}\b)"},
});

constexpr size_t kLongestPlainStart = 12;
static_assert(3 * kLongestPlainStart <= kLongestSecretStart);

// With a line break at each place where a tool that writes `unit` characters at a time may put one.
void add_wrapped(const std::string& text, size_t first, size_t unit, std::set<std::string>& spellings) {
  spellings.insert(text);
  for (size_t at = first; at < text.size(); at += unit) {
    for (const char* gap : {"\n", "\r\n", "\\n", "\\r\\n", "%0A", "%0D%0A"})
      spellings.insert(std::string(text).insert(at, gap));
  }
}

void add_spellings(std::string_view plain, std::set<std::string>& spellings) {
  spellings.emplace(plain);
  for (const std::string& hex : {to_hex(plain), upper(to_hex(plain))}) {
    std::string all, punctuation;
    for (size_t i = 0; i < plain.size(); ++i) {
      all += '%' + hex.substr(2 * i, 2);
      punctuation += is_alphanumeric(plain[i]) ? plain.substr(i, 1) : std::string_view(all).substr(3 * i);
    }
    spellings.insert({all, punctuation});
    add_wrapped(hex, 2, 2, spellings);
  }
  // Only the characters that do not depend on the bytes around it.
  for (size_t before = 0; before < 3; ++before) {
    const size_t first = (8 * before + 5) / 6, end = 8 * (before + plain.size()) / 6;
    const std::string text =
        base64_encode(std::string(before, '\0').append(plain)).substr(first, end - first);
    add_wrapped(text, 4 - first, 4, spellings);
  }
}

// Each spelling is filed under four of its bytes. A table of hashes has the two runs of three in those, of
// which one is at an even place, so only every second place is looked at.
class Starts {
 public:
  Starts() {
    for (const Shape& shape : kShapes) {
      for (const std::string_view start : split(shape.starts, " "))
        add_spellings(start.substr(0, kLongestPlainStart), spellings_);
    }
    for (const std::string& spelling : spellings_) add(spelling);
  }

  size_t find(std::string_view text, size_t from) const {
    const auto mark = [&, marks = marks_.data()](size_t at) { return marks[hash(word_at(&text[at]))]; };
    const auto pair = [&](size_t at) { return mark(at) & (mark(at - (at > 0 ? 1 : 0)) | mark(at + 1)); };
    size_t at = from;
    while (at + 2 * kGroupSize <= text.size()) {
      // A secret is unbroken for 15 bytes, which hold a whole group. It is filed under bytes in that group or
      // the one before.
      const size_t room = (text.size() - at) / kGroupSize - 1, count = std::min(room, kGroups - 1);
      const uint64_t unbroken = room < kGroups ? ~uint64_t{0} : unbroken_groups(&text[at + 1]);
      uint64_t groups = (unbroken | unbroken >> 1U) & ((uint64_t{1} << count) - 1);
      for (; groups != 0; groups &= groups - 1) {
        const size_t one = at + kGroupSize * static_cast<size_t>(std::countr_zero(groups));
        if ((mark(one) | mark(one + 2) | mark(one + 4) | mark(one + 6)) == 0) [[likely]]
          continue;
        if ((pair(one) | pair(one + 2) | pair(one + 4) | pair(one + 6)) == 0) continue;
        if (const size_t start = confirm(text, from, one, one + 6); start != kNone) return start;
      }
      at += count * kGroupSize;
    }
    return confirm(text, from, at, text.size());
  }

 private:
  static constexpr size_t kNone = std::string_view::npos;
  static constexpr unsigned kBits = 18;
  struct Entry {
    size_t offset;
    std::string_view spelling;
  };

  static uint32_t word_at(const char* bytes) {
    static_assert(std::endian::native == std::endian::little);
    uint32_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }
  // The last byte does not count.
  static uint32_t hash(uint32_t word) { return word * (0x9e3779U << 8U) >> (32 - kBits); }

  void file(uint32_t word, Entry entry) {
    entries_[word].push_back(entry);
    marks_[hash(word)] = marks_[hash(word >> 8U)] = 1;
  }

  // The four bytes are those around the first punctuation that is not a row of dashes: words alone are
  // common.
  void add(const std::string& spelling) {
    if (spelling.size() == 3) {
      for (char next = '\n'; next <= 'z'; ++next) file(word_at((spelling + next).data()), {0, spelling});
      return;
    }
    const size_t punctuation = spelling.starts_with("-----B") ? 5 : spelling.find_first_of("_-.");
    const size_t offset =
        punctuation == kNone ? 0 : std::min(std::max<size_t>(punctuation, 2) - 2, spelling.size() - 4);
    file(word_at(&spelling[offset]), {offset, spelling});
  }

  // Looks up the words that begin from just before `first` to `last`.
  [[gnu::noinline]] size_t confirm(std::string_view text, size_t from, size_t first, size_t last) const {
    for (size_t at = std::max(first, from + 1) - 1; at <= last && at + 4 <= text.size(); ++at) {
      const uint32_t word = word_at(&text[at]);
      if ((marks_[hash(word)] & marks_[hash(word >> 8U)]) == 0) continue;
      const auto found = entries_.find(word);
      if (found == entries_.end()) continue;
      for (const Entry& entry : found->second) {
        if (at >= from + entry.offset && text.substr(at - entry.offset).starts_with(entry.spelling))
          return at - entry.offset;
      }
    }
    return kNone;
  }

  std::set<std::string> spellings_;
  boost::unordered_flat_map<uint32_t, std::vector<Entry>> entries_;
  std::vector<uint8_t> marks_ = std::vector<uint8_t>(size_t{1} << kBits);
};

// Manuals and tests are full of these.
bool is_example(std::string_view secret) {
  return contains(secret, "EXAMPLE") || contains_ignoring_case(secret, "xxxxxxxx") ||
         contains(secret, "00000000");
}

}  // namespace

size_t find_secret_start(std::string_view text, size_t from) {
  static const Starts starts;
  return starts.find(text, from);
}

void match_secrets(std::string_view text,
                   const std::function<void(std::string_view kind, std::string_view secret)>& found) {
  static const RE2 any = [] {
    std::string pattern;
    for (const Shape& shape : kShapes)
      pattern += fmt::format("{}({})", pattern.empty() ? "" : "|", shape.pattern);
    return RE2(pattern, RE2::Latin1);
  }();
  std::array<re2::StringPiece, kShapes.size() + 1> groups;
  for (size_t at = 0; any.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED, groups.data(),
                                groups.size());) {
    const std::string_view secret(groups[0].data(), groups[0].size());
    const auto group =
        std::find_if(groups.begin() + 1, groups.end(), [](const auto& one) { return !one.empty(); });
    if (!is_example(secret)) found(kShapes.at(static_cast<size_t>(group - groups.begin()) - 1).kind, secret);
    at = static_cast<size_t>(secret.data() - text.data()) + 1;
  }
}

}  // namespace outgate
