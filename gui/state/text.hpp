// Figures and names as people read them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "libmonitor/model/text.hpp"

namespace monitor::gui {

using model::counted;
using model::printable;

// A figure that does not exist is a dash.
std::string brief(std::optional<double> value);  // four digits, or all of a whole number below ten million
std::string exact(std::optional<double> value);  // nine digits, enough to tell any two float32 apart
std::string percent(std::optional<double> share);

std::string grouped(std::uint64_t count);  // 1,234,567
std::string shape_text(std::span<const std::int64_t> shape);

// The coordinates of a row-major index.
std::string coordinates(std::uint64_t index, std::span<const std::int64_t> shape);

// Shortens the longest dotted parts first and spares numbers, which tell one layer's tensors from the next's.
std::string elided(std::string_view text, std::size_t characters);

}  // namespace monitor::gui
