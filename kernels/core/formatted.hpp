// std::format, compiled once. Its own is inline, and adds two seconds to each file that calls it.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace monitor {

std::string formatted_from(std::string_view pattern, std::format_args arguments);

template <typename... Arguments>
std::string formatted(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return formatted_from(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace monitor
