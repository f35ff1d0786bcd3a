// What a person should look at first. docs/reports.md says what raises each.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "report/sighting.hpp"

namespace outgate {

// How many more rows the tables of one report may take, so that its memory has a limit.
class Room {
 public:
  bool take() { return left_ > 0 && --left_ > 0; }

 private:
  size_t left_ = 200'000;
};

struct Finding {
  // Most serious first.
  enum class Kind {
    broken_chain,
    secret_in_content,
    foreign_credential,
    misplaced_credential,
    dns_tunnel,
    other_receiver,
    refused_push,
    unlisted_upload,
    mirror_write,
    budget_spent
  };
  static constexpr size_t kMaxEvidence = 5;

  Kind kind = Kind::broken_chain;
  std::string subject;  // A host, a receiver, a domain or a file.
  uint64_t count = 0;
  std::vector<std::string> evidence;

  void add(const Attempt& attempt);
  std::string_view name() const;
  std::string_view severity() const;
  std::string summary() const;
};

// Looks through one session's attempts.
class Findings {
 public:
  // True if the attempt raises a finding by itself.
  bool add(const Attempt& attempt, Room& room);
  void add(const Problem& problem);
  std::vector<Finding> list() const;
  const Mirrors& mirrors() const { return mirrors_; }

 private:
  struct Domain {
    Finding finding{Finding::Kind::dns_tunnel};
    std::set<size_t> names;  // Hashes.
    size_t encoded = 0;
    bool is_plain_to_see = false;
  };

  Finding& finding(Finding::Kind kind, const std::string& subject, Room& room);
  void look_at_name(const Attempt& attempt, Room& room);
  void look_at_mirror(const Attempt& attempt, Room& room);

  std::map<std::pair<Finding::Kind, std::string>, Finding> found_;
  std::map<std::string, Domain> domains_;
  // Under --observe a host turns out to be a mirror only by what is fetched from it, perhaps after the
  // writes.
  Mirrors mirrors_;
  std::map<std::string, Finding> writes_;  // By URL.
};

}  // namespace outgate
