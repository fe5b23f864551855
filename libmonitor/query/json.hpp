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

// Packed text is for our own client: each list of numbers is only its length there, and the numbers follow
// the text, after a line feed, as they lie in memory. A heat map has a million of them.
enum class Form : std::uint8_t { plain, packed };

// What to do about a field that the text lacks. The history has rows from before a field was added.
enum class Missing : std::uint8_t { refused, defaulted };

// Defined for the types listed at the end of json.cpp.
template <class Value>
struct Json {
  static std::string write(const Value& value, Form form = Form::plain);

  // Takes either form, and throws for text of another shape.
  static Value read(std::string_view text, Missing missing = Missing::refused);
};

template <class Value>
std::string to_json(const Value& value, Form form = Form::plain) {
  return Json<Value>::write(value, form);
}

template <class Value>
Value from_stored_json(std::string_view text) {
  return Json<Value>::read(text, Missing::defaulted);
}

// Whether two names are the same to a reader, who sees only their JSON.
bool reads_alike(std::string_view a, std::string_view b);

}  // namespace monitor::query
