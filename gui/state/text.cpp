#include "gui/state/text.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "kernels/core/tensor_view.hpp"

namespace monitor::gui {
namespace {

constexpr const char* kNothing = "–";

std::string with_digits(std::optional<double> value, int digits) {
  if (!value) return kNothing;
  return std::isnan(*value) ? "NaN" : std::format("{:.{}g}", *value, digits);
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::size_t length(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::string_view head(std::string_view text, std::size_t characters) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (starts_character(text[i]) && characters-- == 0) return text.substr(0, i);
  }
  return text;
}

// An ellipsis takes the place of the dot after a part that is cut.
std::string with_parts_cut(std::string_view text, std::size_t characters) {
  std::string shown;
  for (const auto piece : std::views::split(text, '.')) {
    const std::string_view part(piece.begin(), piece.end());
    const bool is_number = part.find_first_not_of("0123456789") == std::string_view::npos;
    const std::string_view kept = is_number ? part : head(part, characters);
    shown.append(kept).append(kept == part ? "." : "…");
  }
  if (shown.ends_with('.')) shown.pop_back();
  return shown;
}

}  // namespace

std::string brief(std::optional<double> value) {
  return with_digits(value, value && std::abs(*value) < 1e7 && *value == std::round(*value) ? 7 : 4);
}

std::string exact(std::optional<double> value) { return with_digits(value, 9); }

std::string percent(std::optional<double> share) {
  if (!share) return kNothing;
  // Rounding must not turn a few into none, or nearly all into all.
  if (*share > 0 && *share < 0.001) return "<0.1%";
  if (*share > 0.999 && *share < 1) return ">99.9%";
  return *share == 0 ? "0" : std::format("{:.1f}%", *share * 100);
}

std::string grouped(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : std::format("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string shape_text(std::span<const std::int64_t> shape) {
  std::string text;
  for (const std::int64_t size : shape) text += std::format("{}{}", text.empty() ? "" : "×", size);
  return text.empty() ? "scalar" : text;
}

std::string coordinates(std::uint64_t index, std::span<const std::int64_t> shape) {
  return model::bracketed(kernels::coordinates_of(index, shape));
}

std::string elided(std::string_view text, std::size_t characters) {
  if (length(text) <= characters) return std::string(text);
  std::string shown;
  for (std::size_t most = characters; most > 1; --most) {
    shown = with_parts_cut(text, most - 1);
    if (length(shown) <= characters) return shown;
  }
  return std::string(head(shown, characters - 1)) + "…";
}

}  // namespace monitor::gui
