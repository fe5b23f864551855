#include "gui/state/text.hpp"

#include <cmath>
#include <format>
#include <vector>

#include "kernels/core/tensor_view.hpp"

namespace monitor::gui {
namespace {

constexpr const char* kNothing = "–";

std::string with_digits(std::optional<double> value, int digits) {
  if (!value) return kNothing;
  return std::isnan(*value) ? "NaN" : std::format("{:.{}g}", *value, digits);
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
  std::vector<std::size_t> starts;  // of the UTF-8 sequences
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xC0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= characters) return std::string(text);
  if (characters < 2) return "…";
  const std::size_t tail = characters / 2;
  return std::format("{}…{}", text.substr(0, starts[characters - 1 - tail]),
                     text.substr(starts[starts.size() - tail]));
}

}  // namespace monitor::gui
