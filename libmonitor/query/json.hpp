// The JSON of the rows, for the daemon and its readers alike.
//
// The text is always valid: bytes that are not UTF-8 become U+FFFD, and a NaN or infinite field `x` becomes
// null beside a field `x_non_finite` that is "nan", "inf" or "-inf".
#pragma once

#include <string>
#include <string_view>

#include "libmonitor/query/rows.hpp"

namespace monitor::query {

// The body of every answer that is not a success.
struct Failure {
  std::string error;
};

// Defined for the types listed at the end of json.cpp.
template <class Value>
struct Json {
  static std::string write(const Value& value);
  static Value read(std::string_view text);  // throws for text of another shape
};

template <class Value>
std::string to_json(const Value& value) {
  return Json<Value>::write(value);
}

// Whether two names are the same to a reader, who sees only their JSON.
inline bool reads_alike(const std::string& a, const std::string& b) { return to_json(a) == to_json(b); }

}  // namespace monitor::query
