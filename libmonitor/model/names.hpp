// Names for enumerations that count from 0. Each declares `names_of(Enum)` beside itself.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace monitor::model {

template <class Enum>
concept Named = requires(Enum value) { names_of(value); };

template <Named Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
constexpr std::optional<Enum> named(std::string_view name) {
  const auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace monitor::model
