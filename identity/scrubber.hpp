#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/http.hpp"
#include "session/vault.hpp"

namespace outgate {

// Replaces secrets in a reply with what the sandbox knows them by.
class Scrubber {
 public:
  // `more` holds the spellings in which this one request carried them.
  Scrubber(std::shared_ptr<const Substitutions> secrets, Substitutions more);

  // From now on it also hides whatever `latest` holds at the time, which must outlive it.
  void follow(const std::shared_ptr<const Substitutions>& latest) { latest_ = &latest; }

  // Whether no replacement changes the length.
  bool keeps_length() const;
  // For bytes with lengths inside them: each replacement is cut or padded to the length of its secret.
  void force_same_length() { same_length_ = true; }
  bool has_replaced() const { return has_replaced_; }
  void forget_replacements() { has_replaced_ = false; }

  void scrub(std::string& text);
  void scrub(Fields& fields);

  // Bytes that wait for the next piece.
  size_t held() const { return held_.size(); }
  // The next piece of a stream. An end that could be the start of a secret waits for the piece after it,
  // unless `last` says that a secret cannot run on from here. The result is valid until the next call, and
  // for as long as `piece` is.
  std::string_view feed(std::string_view chunk, bool last);

 private:
  template <typename Visit>
  void for_each_secret(Visit visit) const;
  // Appends `text` to `out` up to the end of its last secret, and gives the rest.
  std::string_view replace_into(std::string& out, std::string_view text);
  size_t doubtful_end(std::string_view text) const;

  std::shared_ptr<const Substitutions> secrets_;
  const std::shared_ptr<const Substitutions>* latest_ = nullptr;
  Substitutions more_;
  std::string held_;
  std::string joined_;
  std::string out_;
  bool same_length_ = false;
  bool has_replaced_ = false;
};

}  // namespace outgate
