#pragma once

#include "audit/record.hpp"
#include "base/json.hpp"

namespace outgate {

// One line of an audit log, read back.
struct Record {
  enum class Type { damaged, unknown, session, crossing, outcome, checkpoint, approval, answer };

  static Record parse(std::string_view line);

  // As they were recorded. Their views point into this object.
  Crossing crossing() const;
  Outcome outcome() const;
  std::string_view session() const { return json["session"].view(); }
  std::string_view time() const { return json["time"].view(); }

  Type type = Type::damaged;
  Json json;
};

// A string of a record, as the bytes that were written: each code point below 256 stands for one.
std::string recorded_bytes(const Json& value);

}  // namespace outgate
