// What a Json points into. Only the files that implement Json include this.
#pragma once

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value.hpp>

namespace outgate {

// Values that do not count references to their memory cost nothing to free.
struct JsonTree {
  boost::json::monotonic_resource memory;
  boost::json::value root = boost::json::value(boost::json::storage_ptr(&memory));
};

}  // namespace outgate
