#include "identity/scrubber.hpp"

#include <algorithm>
#include <bitset>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstring>
#include <numeric>

#include "base/file.hpp"
#include "base/text.hpp"

namespace outgate {
namespace {

// Whether bytes are held back shows in the timing. If that depended on all of a secret, a sandbox that can
// make an origin echo its guesses could learn the secret byte by byte. So it depends only on this many bytes
// at the start, which are mostly a public prefix, and on the kind of the bytes after them.
constexpr size_t kComparedStart = 3;
constexpr size_t kMostSearchedInTurn = 16;

size_t find_from(std::string_view text, std::string_view part, size_t from) {
  if (text.size() - from < part.size()) return std::string_view::npos;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos
                          : static_cast<size_t>(static_cast<const char*>(found) - text.data());
}

// Which of many secrets may be in a text, found in one pass over it. It goes by their last bytes, taken as
// one number, so its timing does not tell how much of a guess was right.
class Sieve {
 public:
  void add(std::string_view secret) {
    const uint64_t end = end_of(secret);
    filter_.set(slot(end));
    ends_.emplace(end, false);
  }
  void pass(std::string_view text) {
    uint64_t end = 0;
    for (const char c : text) {
      end = followed_by(end, c);
      if (!filter_[slot(end)]) continue;
      if (const auto found = ends_.find(end); found != ends_.end()) found->second = true;
    }
  }
  bool has_seen(std::string_view secret) const { return ends_.at(end_of(secret)); }

 private:
  static constexpr size_t kWidth = Vault::kShortestRecognisable;
  static uint64_t followed_by(uint64_t end, char c) {
    return (end << 8 | static_cast<uint8_t>(c)) & ((uint64_t{1} << 8 * kWidth) - 1);
  }
  static uint64_t end_of(std::string_view secret) {
    return std::accumulate(secret.end() - kWidth, secret.end(), uint64_t{0}, followed_by);
  }
  static size_t slot(uint64_t end) { return end * 0x9e3779b97f4a7c15 >> 47; }

  std::bitset<size_t{1} << 17> filter_;
  boost::unordered_flat_map<uint64_t, bool> ends_;
};

bool could_start(std::string_view end, std::string_view secret) {
  if (!secret.starts_with(end.substr(0, kComparedStart))) return false;
  return std::ranges::all_of(end, [&](const char& c) {
    return is_alphanumeric(c) || contains("-_.~+/=%", {&c, 1}) || contains(secret, {&c, 1});
  });
}

}  // namespace

Scrubber::Scrubber(std::shared_ptr<const Substitutions> secrets, Substitutions more)
    : secrets_(std::move(secrets)), more_(std::move(more)) {}

template <typename Visit>
void Scrubber::for_each_secret(Visit visit) const {
  const bool has_changed = latest_ != nullptr && *latest_ != secrets_;
  for (const Substitutions* list : {&more_, secrets_.get(), has_changed ? latest_->get() : nullptr}) {
    if (list == nullptr) continue;
    for (const Substitution& secret : *list) {
      if (secret.real.expose().size() >= Vault::kShortestRecognisable) visit(secret);
    }
  }
}

bool Scrubber::keeps_length() const {
  bool same = true;
  for_each_secret(
      [&](const Substitution& secret) { same = same && secret.real.expose().size() == secret.shown.size(); });
  return same || same_length_;
}

std::string_view Scrubber::replace_into(std::string& out, std::string_view text) {
  struct Match {
    size_t at;
    const Substitution* secret;
  };
  std::unique_ptr<Sieve> sieve;  // An optional's 16 KiB would be zeroed on every call.
  if (secrets_ && secrets_->size() > kMostSearchedInTurn && text.size() > kKiB) {
    sieve = std::make_unique<Sieve>();
    for_each_secret([&](const Substitution& secret) { sieve->add(secret.real.expose()); });
    sieve->pass(text);
  }
  std::vector<Match> matches;
  for_each_secret([&](const Substitution& secret) {
    const std::string_view real = secret.real.expose();
    if (sieve && !sieve->has_seen(real)) return;
    for (size_t at = find_from(text, real, 0); at != std::string_view::npos;
         at = find_from(text, real, at + real.size())) {
      matches.push_back({at, &secret});
    }
  });
  if (matches.empty()) return text;
  // Of two that start together, the longer is replaced; and of equals, this request's own spelling.
  std::ranges::stable_sort(matches, {}, [](const Match& match) {
    return std::pair(match.at, ~match.secret->real.expose().size());
  });

  size_t copied = 0;
  for (const Match& match : matches) {
    if (match.at < copied) continue;
    const size_t size = match.secret->real.expose().size();
    out += text.substr(copied, match.at - copied);
    const size_t start = out.size();
    out += match.secret->shown;
    if (same_length_) out.resize(start + size, '*');
    copied = match.at + size;
    has_replaced_ = true;
  }
  return text.substr(copied);
}

void Scrubber::scrub(std::string& text) {
  std::string out;
  const std::string_view rest = replace_into(out, text);
  if (rest.size() < text.size()) text = out.append(rest);
}

void Scrubber::scrub(Fields& fields) {
  for (Field& field : fields) {
    scrub(field.name);
    scrub(field.value);
  }
}

size_t Scrubber::doubtful_end(std::string_view text) const {
  size_t longest = 0;
  for_each_secret([&](const Substitution& secret) {
    const std::string_view real = secret.real.expose();
    for (size_t size = std::min(text.size(), real.size() - 1); size > longest; --size) {
      if (text[text.size() - size] == real.front() && could_start(text.substr(text.size() - size), real))
        longest = size;
    }
  });
  return longest;
}

std::string_view Scrubber::feed(std::string_view chunk, bool last) {
  if (!held_.empty()) chunk = joined_.assign(held_).append(chunk);
  out_.clear();
  const std::string_view rest = chunk.empty() ? chunk : replace_into(out_, chunk);
  const std::string_view clean = rest.substr(0, rest.size() - (last ? 0 : doubtful_end(rest)));
  held_ = rest.substr(clean.size());
  return out_.empty() ? clean : out_.append(clean);
}

}  // namespace outgate
