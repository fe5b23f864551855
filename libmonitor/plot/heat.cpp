#include "libmonitor/plot/heat.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "libmonitor/model/baseline.hpp"
#include "libmonitor/plot/words.hpp"

namespace monitor::plot {
namespace {

constexpr int kLevels = 253;  // of the magnitude
constexpr int kDistances = 126;
constexpr std::size_t kAxisSamples = 4096;

// Distances from the baseline are in octaves, or in threes of deviations. Noise stays pale, a factor of 3 is
// plain, and one of 1,000 is the end.
constexpr double kDeviationsPerOctave = 3;
double level_of_distance(double octaves) {
  constexpr double kKnee = 1.5;
  constexpr double kFarthest = 10;
  return std::clamp(std::asinh(octaves / kKnee) / std::asinh(kFarthest / kKnee), -1.0, 1.0);
}

float magnitude_at(const query::Grid& grid, std::size_t cell) {
  return std::max(std::abs(grid.min[cell]), std::abs(grid.max[cell]));
}

void shade_magnitudes(Heat& heat) {
  const query::Grid& grid = heat.grid;
  // The stride is odd, so that it does not keep to one column.
  const std::size_t stride = grid.max.size() / kAxisSamples | 1;
  std::vector<double> values;
  Span extremes{INFINITY, 0};
  for (std::size_t cell = 0; cell < grid.max.size(); ++cell) {
    const double value = magnitude_at(grid, cell);
    if (!(value > 0) || std::isinf(value)) continue;
    extremes = {std::min(extremes.from, value), std::max(extremes.to, value)};
    if (cell % stride == 0) values.push_back(value);
  }
  if (extremes.to > 0) values.insert(values.end(), {extremes.from, extremes.to});
  const Axis axis = axis_for(values, Scale::decades);
  const auto level = [&](double position) {
    return std::clamp((position - axis.limits.from) / axis.limits.size(), 0.0, 1.0);
  };
  for (std::size_t cell = 0; cell < grid.max.size(); ++cell) {
    const double value = magnitude_at(grid, cell);
    if (!std::isnan(value)) heat.shades[cell] = 1 + static_cast<int>(kLevels * level(axis.position(value)));
  }
  heat.legend = values.empty() ? std::vector<Tick>{{0, "0"}} : ticks_of(axis, 6);
  for (Tick& tick : heat.legend) tick.position = level(tick.position);
}

// One envelope of a tensor, its least or its greatest values, against its own past.
void judge(std::span<const float> values, Measure measure, std::span<float> measured) {
  model::Baseline baseline;
  const auto first = std::ranges::find_if(values, [](float value) { return !std::isnan(value); });
  const std::span<const float> start(
      first, std::min<std::size_t>(values.end() - first, model::Baseline::kFewestValues));
  for (std::uint32_t round = 0; round < model::Baseline::kFewestValues && !baseline.is_ready(); ++round) {
    for (const float value : start) baseline.add(value);
  }
  const float usual = measure == Measure::ratio ? 1 : 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    double result = measure == Measure::ratio ? baseline.ratio(value) : baseline.deviations(value);
    // Such as a count that has always been 0.
    if (std::isnan(result) && !std::isnan(value)) result = value == 0 ? usual : INFINITY;
    measured[i] = static_cast<float>(result);
    baseline.add(value);
  }
}

void shade_measured(Heat& heat) {
  const bool is_ratio = heat.measure == Measure::ratio;
  const auto level_of = [&](double measured) {
    return level_of_distance(is_ratio ? std::log2(measured) : measured / kDeviationsPerOctave);
  };
  for (std::size_t cell = 0; cell < heat.measured.size(); ++cell) {
    if (std::isnan(heat.measured[cell])) continue;
    const double level = level_of(heat.measured[cell]);
    heat.shades[cell] = 1 + 2 * static_cast<int>(kDistances * std::abs(level)) + (level > 0 ? 1 : 0);
  }
  const std::vector<Tick> ratios{{0.01, "÷100"}, {0.25, "÷4"}, {1, "usual"}, {4, "×4"}, {100, "×100"}};
  const std::vector<Tick> deviations{{-20, "-20σ"}, {-6, "-6σ"}, {0, "usual"}, {6, "+6σ"}, {20, "+20σ"}};
  heat.legend = is_ratio ? ratios : deviations;
  for (Tick& tick : heat.legend) tick.position = 0.5 + level_of(tick.position) / 2;
}

void shade_departures(Heat& heat) {
  const query::Grid& grid = heat.grid;
  const bool is_signed = std::ranges::any_of(grid.min, [](float value) { return value < 0; });
  heat.measure = is_signed ? Measure::deviations : Measure::ratio;
  heat.unit = is_signed ? "deviations from its baseline" : "times its baseline";
  heat.measured.resize(grid.max.size());
  const std::size_t columns = grid.columns.size();
  std::vector<float> low(columns);
  for (std::size_t first = 0; first < grid.max.size(); first += columns) {
    const std::span<float> row(&heat.measured[first], columns);
    judge({&grid.max[first], columns}, heat.measure, row);
    if (grid.width == 1) continue;
    // A column shows its least value only where that has strayed further, and downwards.
    judge({&grid.min[first], columns}, heat.measure, low);
    for (std::size_t i = 0; i < columns; ++i) {
      if (is_signed ? -low[i] > std::abs(row[i]) : low[i] * std::max(row[i], 1 / row[i]) < 1) row[i] = low[i];
    }
  }
  shade_measured(heat);
}

// A cell's greatest value over the median of the rows' greatest.
void shade_against_column(Heat& heat) {
  const query::Grid& grid = heat.grid;
  heat.measure = Measure::ratio;
  heat.unit = "times the ranks' median";
  heat.measured.assign(grid.max.size(), NAN);
  for (std::size_t column = 0; column < grid.columns.size(); ++column) {
    std::vector<double> values;
    values.reserve(grid.tensors.size());
    for (std::size_t row = 0; row < grid.tensors.size(); ++row)
      values.push_back(magnitude_at(grid, grid.cell(row, column)));
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (values.empty()) continue;
    const double usual = median(std::move(values));
    for (std::size_t row = 0; row < grid.tensors.size(); ++row) {
      const std::size_t cell = grid.cell(row, column);
      const double value = magnitude_at(grid, cell);
      heat.measured[cell] = static_cast<float>(value == usual ? 1 : value / usual);
    }
  }
  shade_measured(heat);
}

query::Grid grid_of(const query::RankSeries& series, Metric metric) {
  // All ranks' buckets have the same bounds, but a rank may lack some of a bucket's steps.
  const auto index_of = [&](const query::Bucket& bucket) {
    return bucket.first_step & -static_cast<std::int64_t>(series.width);
  };
  std::map<std::int64_t, query::Column> columns;
  for (const query::RankRow& rank : series.ranks) {
    for (const query::Bucket& bucket : rank.buckets) {
      query::Column& column =
          columns.try_emplace(index_of(bucket), query::Column{bucket.first_step, bucket.last_step})
              .first->second;
      column = {std::min(column.first_step, bucket.first_step), std::max(column.last_step, bucket.last_step),
                std::max(column.steps, bucket.steps)};
    }
  }
  query::Grid grid{.width = series.width};
  for (const auto& [index, column] : columns) grid.columns.push_back(column);
  grid.max.assign(series.ranks.size() * columns.size(), NAN);
  grid.min = grid.max;
  grid.non_finite.resize(grid.max.size());
  for (const query::RankRow& rank : series.ranks) {
    for (const query::Bucket& bucket : rank.buckets) {
      const std::size_t cell =
          grid.cell(grid.tensors.size(), *column_at(grid.columns, static_cast<double>(bucket.first_step)));
      const query::Extent extent = extent_of(bucket, metric).value_or(query::Extent{NAN, NAN});
      grid.min[cell] = static_cast<float>(extent.min);
      grid.max[cell] = static_cast<float>(extent.max);
      grid.non_finite[cell] = non_finite_steps(bucket, metric) > 0 ? 1 : 0;
    }
    grid.tensors.push_back({"rank " + std::to_string(rank.rank)});
  }
  return grid;
}

Heat shaded(query::Grid grid, void (*shade)(Heat&)) {
  Heat heat{.grid = std::move(grid)};
  heat.shades.assign(heat.grid.max.size(), kNoValue);
  shade(heat);
  for (std::size_t cell = 0; cell < heat.shades.size(); ++cell) {
    if (heat.grid.non_finite[cell] != 0) heat.shades[cell] = kNonFinite;
  }
  for (std::size_t row = 0; row < heat.grid.tensors.size(); ++row) {
    heat.rows.emplace(label_of(heat.grid.tensors[row].name, heat.grid.tensors[row].kind), row);
  }
  return heat;
}

query::Bucket bucket_of(const query::Column& column, query::Extent extent, std::uint8_t non_finite) {
  query::Bucket bucket{.first_step = column.first_step, .last_step = column.last_step, .steps = column.steps};
  bucket.non_finite_steps = non_finite;
  if (std::isfinite(extent.min) && std::isfinite(extent.max)) {
    bucket.grad_norm = extent;
  } else {
    bucket.absent_steps = column.steps;
  }
  return bucket;
}

}  // namespace

float Heat::level_of(Shade shade) const {
  if (measure == Measure::magnitude) return static_cast<float>(shade - 1) / kLevels;
  const int distance = (shade - 1) / 2;
  return 0.5F + (shade % 2 == 0 ? 0.5F : -0.5F) * static_cast<float>(distance) / kDistances;
}

Heat heat_of(query::Grid grid, bool relative) {
  return shaded(std::move(grid), relative ? shade_departures : shade_magnitudes);
}

Heat heat_of(const query::RankSeries& series, Metric metric, bool relative) {
  return shaded(grid_of(series, metric), relative ? shade_against_column : shade_magnitudes);
}

std::vector<Shade> squeeze(const Heat& heat, std::span<const std::size_t> tensors, std::size_t rows) {
  rows = std::min(rows, tensors.size());
  const std::size_t columns = heat.grid.columns.size();
  std::vector<Shade> shades(rows * columns, kNoValue);
  for (std::size_t i = 0; i < tensors.size() && rows > 0; ++i) {
    Shade* row = shades.data() + i * rows / tensors.size() * columns;
    const Shade* cells = heat.shades.data() + heat.grid.cell(tensors[i], 0);
    for (std::size_t column = 0; column < columns; ++column)
      row[column] = std::max(row[column], cells[column]);
  }
  return shades;
}

Sparkline sparkline_of(const query::Grid& grid, std::span<const std::size_t> tensors, Span steps,
                       std::size_t points) {
  const std::size_t columns = grid.columns.size();
  std::vector<float> greatest(columns, -1);
  std::vector<std::uint8_t> bad(columns);
  for (const std::size_t tensor : tensors) {
    const std::size_t first = grid.cell(tensor, 0);
    for (std::size_t i = 0; i < columns; ++i) {
      greatest[i] = std::max(greatest[i], magnitude_at(grid, first + i));  // a NaN loses
      bad[i] |= grid.non_finite[first + i];
    }
  }

  Sparkline line{std::vector<float>(points, NAN), std::vector<bool>(points)};
  const auto point_of = [&](double step) {
    return static_cast<std::size_t>(
        std::clamp((step - steps.from) / steps.size() * points, 0.0, points - 1.0));
  };
  std::vector<double> positive;
  for (std::size_t i = 0; i < columns; ++i) {
    const Span span = span_of(grid.columns[i]);
    if (span.to < steps.from || span.from > steps.to) continue;
    if (greatest[i] > 0 && std::isfinite(greatest[i])) positive.push_back(greatest[i]);
    for (std::size_t point = point_of(span.from); point <= point_of(span.to); ++point) {
      if (greatest[i] >= 0) line.heights[point] = std::fmax(line.heights[point], greatest[i]);
      if (bad[i] != 0) line.non_finite[point] = true;
    }
  }
  const Axis axis = axis_for(positive, Scale::decades);
  for (float& height : line.heights) {
    if (std::isnan(height)) continue;
    height = static_cast<float>(
        std::clamp((axis.position(height) - axis.limits.from) / axis.limits.size(), 0.0, 1.0));
  }
  return line;
}

std::optional<std::size_t> column_at(const std::vector<query::Column>& columns, double place) {
  const auto found =
      std::ranges::lower_bound(columns, place, {}, [](const auto& column) { return span_of(column).to; });
  if (found == columns.end() || !span_of(*found).contains(place)) return std::nullopt;
  return found - columns.begin();
}

query::Series series_of(const query::Grid& grid, std::size_t tensor) {
  query::Series series{.width = grid.width};
  for (std::size_t i = 0; i < grid.columns.size(); ++i) {
    const std::size_t cell = grid.cell(tensor, i);
    series.buckets.push_back(
        bucket_of(grid.columns[i], {grid.min[cell], grid.max[cell]}, grid.non_finite[cell]));
  }
  return series;
}

query::Series series_of(const query::ScalarSeries& scalars, const std::string& name) {
  query::Series series{.width = scalars.width};
  const auto track = std::ranges::find(scalars.scalars, name, &query::ScalarTrack::name);
  for (std::size_t i = 0; track != scalars.scalars.end() && i < scalars.columns.size(); ++i) {
    query::Bucket bucket =
        bucket_of(scalars.columns[i], {track->min[i], track->max[i]}, track->non_finite[i]);
    // Some are logged only now and then, and their line goes on in between.
    if (bucket.grad_norm || bucket.non_finite_steps > 0) series.buckets.push_back(bucket);
  }
  return series;
}

}  // namespace monitor::plot
