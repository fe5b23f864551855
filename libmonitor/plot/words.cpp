#include "libmonitor/plot/words.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>
#include <ranges>

#include "kernels/core/formatted.hpp"
#include "kernels/core/separated.hpp"
#include "kernels/core/tensor_view.hpp"

namespace monitor::plot {
namespace {

constexpr const char* kNothing = "–";

std::string with_digits(std::optional<double> value, int digits) {
  if (!value) return kNothing;
  return std::isnan(*value) ? "NaN" : formatted("{:.{}g}", *value, digits);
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

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (const auto line : std::views::split(text, '\n')) shown += printable({line.begin(), line.end()}) + '\n';
  return shown.erase(shown.find_last_not_of('\n') + 1);
}

std::string brief(std::optional<double> value) {
  return with_digits(value, value && std::abs(*value) < 1e7 && *value == std::round(*value) ? 7 : 4);
}

std::string exact(std::optional<double> value) { return with_digits(value, 9); }

std::string compact(double value) {
  double reduced = value;
  for (const char* unit : {"", "k", "M", "G", "T"}) {
    if (std::abs(reduced) < 999.5) return with_digits(reduced, 3) + unit;
    reduced /= 1000;
  }
  return with_digits(value, 2);
}

std::string percent(std::optional<double> share) {
  if (!share) return kNothing;
  // Rounding must not turn a few into none, or nearly all into all.
  if (*share > 0 && *share < 0.001) return "<0.1%";
  if (*share > 0.999 && *share < 1) return ">99.9%";
  return *share == 0 ? "0" : formatted("{:.1f}%", *share * 100);
}

std::string grouped(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : formatted("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string shape_text(std::span<const std::int64_t> shape) {
  return shape.empty() ? "scalar" : separated(shape, "×");
}

std::string local_time(std::int64_t time_ns) {
  const std::time_t seconds = time_ns / 1'000'000'000;
  std::tm parts{};
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::strftime(buffer.data(), buffer.size(), "%b %-d %H:%M", ::localtime_r(&seconds, &parts))};
}

std::string duration_text(std::int64_t ns) {
  const std::int64_t seconds = std::max<std::int64_t>(ns, 0) / 1'000'000'000;
  if (seconds < 60) return formatted("{} s", seconds);
  if (seconds < 3600) return formatted("{} min {} s", seconds / 60, seconds % 60);
  return formatted("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string scale_text(double loss_scale) {
  int exponent = 0;
  return std::frexp(loss_scale, &exponent) == 0.5 ? formatted("2^{}", exponent - 1) : brief(loss_scale);
}

std::string coordinates(std::uint64_t index, std::span<const std::int64_t> shape) {
  return model::bracketed(kernels::coordinates_of(index, shape));
}

std::string label_of(const std::string& name, std::string_view kind) {
  return kind.empty() || kind == "gradient" ? name : name + " (" + std::string(kind) + ")";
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

bool replace_file(const std::filesystem::path& file, std::string_view text) {
  const std::filesystem::path draft = formatted("{}.{}", file.string(), ::getpid());
  std::error_code error;
  const bool written = static_cast<bool>((std::ofstream(draft) << text).flush());
  if (written) std::filesystem::rename(draft, file, error);
  const bool replaced = written && !error;
  if (!replaced) std::filesystem::remove(draft, error);
  return replaced;
}

}  // namespace monitor::plot
