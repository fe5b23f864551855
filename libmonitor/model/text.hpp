// Wording that the daemon and its readers share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace monitor::model {

// The text with its control characters spelled out, so that a terminal shows it and does not obey it.
std::string printable(std::string_view text);

// "[3, 0, 17]", for shapes and coordinates.
std::string bracketed(std::span<const std::int64_t> numbers);

// "1 step", "2 steps".
std::string counted(std::uint64_t count, std::string_view noun);

// "a", "a and b", "a, b and c".
std::string listed(std::span<const std::string> items);

// "12%", "0.034%", "99.97%": only a share of exactly 0 or 1 reads as none or all.
std::string percent(double share);

}  // namespace monitor::model
