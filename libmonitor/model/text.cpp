#include "libmonitor/model/text.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"

namespace monitor::model {

namespace {

// Those that steer a terminal, break a line, or turn the text after them around.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::optional<Character> first_character(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};  // by length: no overlong forms
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return Character{lead, 1};
  const std::size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> bytes);
  for (const unsigned char byte : text.substr(1, bytes - 1)) {
    if ((byte & 0xC0U) != 0x80) return std::nullopt;
    code = code << 6U | (byte & 0x3FU);
  }
  if (code < kLeast[bytes] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return std::nullopt;
  return Character{code, bytes};
}

std::string spelled(char32_t code) {
  const auto number = static_cast<std::uint32_t>(code);
  if (number < 0x80) return formatted("\\x{:02x}", number);
  return number < 0x10000 ? formatted("\\u{:04x}", number) : formatted("\\U{:08x}", number);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto plain =
        std::ranges::find_if(text, [](unsigned char byte) { return byte < 0x20 || byte > 0x7E; });
    result.append(text.begin(), plain);
    text = {plain, text.end()};
    if (text.empty()) break;
    const auto character = first_character(text);
    if (!character) {
      result += formatted("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      result += is_control(character->code) ? spelled(character->code) : text.substr(0, character->bytes);
    }
    text.remove_prefix(character ? character->bytes : 1);
  }
  return result;
}

std::string abridged(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  const std::size_t kept = (most_bytes - 3) / 2;
  return formatted("{}...{}", text.substr(0, kept), text.substr(text.size() - kept));
}

std::string bracketed(std::span<const std::int64_t> numbers) { return "[" + separated(numbers) + "]"; }

std::string counted(std::uint64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> items) {
  std::string list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    list += (i == 0 ? "" : i + 1 < items.size() ? ", " : " and ") + items[i];
  }
  return list;
}

std::string percent(double share) {
  if (share > 0 && share < 1e-5) return "under 0.001%";
  if (share > 0.9999 && share < 1) return "over 99.99%";
  return share > 0.99 ? formatted("{:.4g}%", 100 * share) : formatted("{:.2g}%", 100 * share);
}

}  // namespace monitor::model
