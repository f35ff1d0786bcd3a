// Rack, Symfony and Laravel take a POST for the method that the field `_method` of its body names.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/http.hpp"
#include "base/reason.hpp"

namespace outgate {

// Looks for that field in a form, a multipart body or JSON, as the body streams. It keeps only the start of
// the field that it is in. A refusal comes with the very bytes that complete the method, so if those are not
// sent, the server never has the request.
class MethodFieldScanner {
 public:
  using Permits = std::function<bool(const std::string& method)>;
  MethodFieldScanner(const Request& request, Permits permits);

  // Whether any server would look for the field in a body of this request's type.
  bool has_work() const { return !readings_.empty(); }
  Refusal scan(std::string_view bytes);

 private:
  // Gives the value if the field is `_method`. `is_whole` says that no more of the field will be seen.
  using Read = std::optional<std::string> (*)(std::string_view field, bool is_whole);
  struct Reading {
    std::string_view separators;
    std::string_view starts;  // The field can begin with no other byte.
    Read read;
    std::string field;
    bool is_past = false;  // The rest of this field is skipped.
    // In JSON, only the separators of the outermost object count.
    ptrdiff_t depth = 0;
    bool in_string = false;
    bool is_escaped = false;

    size_t find_separator(std::string_view bytes);
  };

  bool passes(const Reading& reading, bool is_whole) const;
  bool scan(Reading& reading, std::string_view bytes) const;

  Permits permits_;
  std::vector<Reading> readings_;
};

}  // namespace outgate
