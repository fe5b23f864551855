// Wording that the daemon and its readers share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace monitor::model {

struct Character {
  char32_t code;
  std::size_t bytes;
};

// Of a text that is not empty. Nothing where that does not begin with UTF-8.
std::optional<Character> first_character(std::string_view text);

// As Python escapes it: "\x1b", "\u202e".
std::string spelled(char32_t code);

// The text with its control characters and its bytes that are not UTF-8 spelled out, so that a terminal shows
// it and does not obey it.
std::string printable(std::string_view text);

// Cuts from the middle, since a message ends with its cause.
std::string abridged(std::string_view text, std::size_t most_bytes);

// "[3, 0, 17]", for shapes and coordinates.
std::string bracketed(std::span<const std::int64_t> numbers);

// "1 step", "2 steps".
std::string counted(std::uint64_t count, std::string_view noun);

// "a", "a and b", "a, b and c".
std::string listed(std::span<const std::string> items);

// "12%", "0.034%", "99.97%": only a share of exactly 0 or 1 reads as none or all.
std::string percent(double share);

}  // namespace monitor::model
