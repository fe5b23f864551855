// Items joined into one text.
#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/core/formatted.hpp"

namespace monitor {

// Each item as `formatted` writes it, with `separator` between them.
std::string separated(std::ranges::input_range auto&& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) text += formatted("{}{}", std::exchange(before, separator), item);
  return text;
}

}  // namespace monitor
