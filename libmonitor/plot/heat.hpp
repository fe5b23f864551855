// From a grid of one metric to what the heat map and the sparklines draw.
#pragma once

#include <unordered_map>

#include "libmonitor/plot/curves.hpp"
#include "libmonitor/query/ranks.hpp"
#include "libmonitor/query/trends.hpp"

namespace monitor::plot {

// A cell's colour. Of two shades the greater is the more remarkable, so rows that share a pixel keep it.
using Shade = std::uint8_t;
inline constexpr Shade kNoValue = 0;
inline constexpr Shade kNonFinite = 255;

// What a colour stands for. A figure with negative values has no meaningful ratio to its baseline.
enum class Measure : std::uint8_t { magnitude, ratio, deviations };

struct Heat {
  query::Grid grid;
  Measure measure = Measure::magnitude;
  std::vector<Shade> shades;                          // for each of the grid's cells
  std::vector<float> measured;                        // likewise, and only against a baseline
  const char* unit = "";                              // of those
  std::vector<Tick> legend;                           // at levels
  std::unordered_map<std::string, std::size_t> rows;  // by label_of()

  // From 0 to 1. Against a baseline, 0.5 is the usual value.
  [[nodiscard]] float level_of(Shade shade) const;
};

// With `relative`, each cell is judged by the tensor's columns before it, as rules judge a step. The first
// few columns have none, and are judged by one another.
Heat heat_of(query::Grid grid, bool relative);

// A row for each rank. With `relative`, each cell is judged by the median of its column.
Heat heat_of(const query::RankSeries& series, Metric metric, bool relative);

// The shades of these tensors in `rows` rows, or in one each when they are fewer.
std::vector<Shade> squeeze(const Heat& heat, std::span<const std::size_t> tensors, std::size_t rows);

struct Sparkline {
  std::vector<float> heights;  // from 0 to 1, by the logarithm of the greatest magnitude; NaN for none
  std::vector<bool> non_finite;
};

Sparkline sparkline_of(const query::Grid& grid, std::span<const std::size_t> tensors, Span steps,
                       std::size_t points);

// The column that holds a place on the step axis.
std::optional<std::size_t> column_at(const std::vector<query::Column>& columns, double place);

inline Span span_of(const query::Column& column) {
  return {static_cast<double>(column.first_step) - 0.5, static_cast<double>(column.last_step) + 0.5};
}

// One tensor's row as a series, with the metric in the place of the gradient norm.
query::Series series_of(const query::Grid& grid, std::size_t tensor);
query::Series series_of(const query::ScalarSeries& scalars, const std::string& name);  // likewise

}  // namespace monitor::plot
