// What a run did, in the form that a policy is suggested from.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "report/findings.hpp"

namespace outgate {

// Attempts that one rule would treat alike.
struct Use {
  Crossing crossing;  // The first of them, without its views.
  Outcome outcome;

  Attempt attempt() const { return {"", "", crossing, &outcome}; }
};

struct Usage {
  std::vector<Use> uses;
  bool is_of_refused = false;              // Then `uses` are what it was refused for want of a rule.
  std::vector<Crossing> with_credentials;  // One for each credential and host, whatever it was for.
  std::vector<Use> turned_down;            // By the run's own rules.
  Mirrors::Urls registries;
  std::vector<Finding> findings;
  uint64_t refused = 0;
  uint64_t flagged = 0;  // Left out for a finding, or since it had a stranger's credential.
  Scanned logs;
};

// Throws an Error as scan() does, or if the run did too many different things.
Usage read_usage(Scan order, bool is_of_refused);

}  // namespace outgate
