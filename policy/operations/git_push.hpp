// The start of a git push, which says what it changes (gitprotocol-pack), and the report that answers it.
#pragma once

#include <string>
#include <vector>

#include "base/reason.hpp"

namespace outgate {

struct Push {
  struct Update {
    std::string ref;
    bool deletes = false;
  };

  std::vector<Update> updates;
  bool wants_report = false;
  bool has_side_band = false;
  bool has_options = false;
  Refusal fault;

  static Push parse(std::string_view body);
  // The body of a reply that turns every update down. Empty if the client asked for no report.
  std::string report(std::string_view why) const;
};

// Whether a push's first bytes hold all its ref updates, or already cannot be read. `scanned` starts at zero,
// and saves reading the same lines again when more has come.
bool has_ref_updates(std::string_view start, size_t& scanned);

bool is_ref_name(std::string_view name);

}  // namespace outgate
