// Figures over time, gathered into columns of steps: for heat maps, sparklines, bands and scalars' plots.
// All are unscaled, and NaN where there is no value.
#pragma once

#include "libmonitor/query/rows.hpp"

namespace monitor::query {

// The steps that one value stands for. Columns rise, and stretches with nothing to show have none.
struct Column {
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  std::uint64_t steps = 0;  // those recorded, in all attempts that were asked for
  bool thinned = false;     // wider than was asked for, since retention has left nothing finer
};

struct TensorName {
  std::string name;
  std::string kind;

  auto operator<=>(const TensorName&) const = default;
};

// A grid has fewer buckets than were asked for when it would have more cells than this.
inline constexpr std::uint64_t kMaxGridCells = std::uint64_t{1} << 20;

struct GridQuery {
  std::string metric = "l2_norm";  // one for which has_trend() holds
  StepRange range;
  std::uint64_t buckets = 512;      // at most; from 2 to kMaxBuckets
  std::optional<std::string> name;  // only the tensors of this name
};

// Whether a metric of model::tensor_metrics() is kept over time. An index has no extremes worth keeping.
constexpr bool has_trend(std::string_view metric) {
  return metric != "count" && metric != "first_non_finite" && metric != "argmin" && metric != "argmax" &&
         metric != "abs_argmax";
}

// One metric of every tensor: its least and greatest value over each column's steps, rounded to float32.
struct Grid {
  std::uint64_t width = 1;  // as in a Series
  std::vector<Column> columns;
  std::vector<TensorName> tensors;  // in the order that the run first named them
  // These three have a value for each cell().
  std::vector<float> min;
  std::vector<float> max;
  std::vector<std::uint8_t> non_finite;  // 1 where the tensor held a NaN or an infinity at some step

  [[nodiscard]] std::size_t cell(std::size_t tensor, std::size_t column) const {
    return tensor * columns.size() + column;
  }
};

// One cell of a grid.
struct TrendRow {
  std::string name;
  std::string kind;
  std::int64_t first_step = 0;
  std::int64_t last_step = 0;
  std::uint64_t steps = 0;
  std::optional<float> min;
  std::optional<float> max;
  bool non_finite = false;
  bool thinned = false;
};

struct DistributionQuery {
  std::string name;
  std::string kind = "gradient";
  StepRange range;
  std::uint64_t buckets = 512;
};

inline constexpr std::array kBandFractions{0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99};

// The magnitudes of one tensor's finite elements, pooled over each column's steps.
struct Distribution {
  std::uint64_t width = 1;
  std::vector<Column> columns;  // only those that hold a finite element of the tensor
  std::vector<double> edges;    // rising by half an octave; one more than the bins, or none
  std::vector<float> shares;    // [column * bins + bin]; with the column's zero_share they add up to 1
  std::vector<float> zero_share;
  std::vector<double> fractions;  // kBandFractions
  std::vector<float> quantiles;   // [column * fractions.size() + i], of the non-zero magnitudes
  std::vector<float> abs_max;     // the true extreme, which pooling does not blur
};

// Each list has a value for each column.
struct ScalarTrack {
  std::string name;
  std::vector<double> min;  // of the finite values
  std::vector<double> max;
  std::vector<std::uint8_t> non_finite;
};

// The trainer's scalars, which are never thinned. The columns are the buckets of a Series.
struct ScalarSeries {
  std::uint64_t width = 1;
  std::vector<Column> columns;
  std::vector<ScalarTrack> scalars;  // by name
};

}  // namespace monitor::query
