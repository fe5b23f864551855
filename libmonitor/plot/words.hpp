// Figures and names as people read them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "libmonitor/model/text.hpp"

namespace monitor::plot {

using model::counted;
using model::printable;

std::string printable_lines(std::string_view text);  // keeps the line breaks

// A figure that does not exist is a dash.
std::string brief(std::optional<double> value);  // four digits, or all of a whole number below ten million
std::string exact(std::optional<double> value);  // nine digits, enough to tell any two float32 apart
std::string compact(double value);               // three digits, with k, M, G or T for a large one
std::string percent(std::optional<double> share);

std::string grouped(std::uint64_t count);  // 1,234,567
std::string shape_text(std::span<const std::int64_t> shape);

std::string local_time(std::int64_t time_ns);  // Jan 2 17:37
std::string duration_text(std::int64_t ns);    // 3 h 5 min
std::string scale_text(double loss_scale);     // 2^16 for a power of two

// The coordinates of a row-major index.
std::string coordinates(std::uint64_t index, std::span<const std::int64_t> shape);

// The name, and its kind unless that is a gradient.
std::string label_of(const std::string& name, std::string_view kind);

// Shortens the longest dotted parts first and spares numbers, which tell one layer's tensors from the next's.
std::string elided(std::string_view text, std::size_t characters);

// A reader sees the old text or the new, never a part. Returns false when the file cannot be written.
bool replace_file(const std::filesystem::path& file, std::string_view text);

}  // namespace monitor::plot
