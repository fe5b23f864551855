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

}  // namespace monitor::model
