// Statistics of all of some elements, in a form that merges. Unlike the scan's, they follow NumPy: a NaN or
// an infinity is not left out.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/core/extreme.hpp"
#include "kernels/core/moments.hpp"

namespace monitor::kernels {

// A figure that does not exist is NaN.
struct Statistics {
  Moments moments;  // only its count means anything unless is_finite()
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();

  [[nodiscard]] MONITOR_HD bool is_finite() const { return std::isfinite(min) && std::isfinite(max); }

  [[nodiscard]] MONITOR_HD double mean() const { return is_finite() ? moments.mean() : min + max; }
  [[nodiscard]] MONITOR_HD double variance(double correction = 0) const {
    return is_finite() ? moments.variance(correction) : NAN;
  }
  [[nodiscard]] MONITOR_HD double deviation(double correction = 0) const {
    return is_finite() ? moments.deviation(correction) : NAN;
  }
  [[nodiscard]] MONITOR_HD double skewness() const { return is_finite() ? moments.skewness() : NAN; }
  [[nodiscard]] MONITOR_HD double kurtosis() const { return is_finite() ? moments.kurtosis() : NAN; }
};

// Two disjoint sets together.
MONITOR_HD inline Statistics merge(const Statistics& a, const Statistics& b) {
  return {merge(a.moments, b.moments), min_or_nan(a.min, b.min), max_or_nan(a.max, b.max)};
}

// The part of Statistics that the mean and variance need. It borrows their formulas, and compilers drop what
// those do for the higher powers.
struct Spread {
  double origin = 0;
  double count = 0;
  double s1 = 0;
  double s2 = 0;
  double unit = 1;
  double non_finite = 0;  // the sum of the elements that are not finite

  MONITOR_HD static Spread of(const Moments& moments, double non_finite) {
    const PowerSums& sums = moments.sums;
    return {sums.origin, sums.count, sums.s1, sums.s2, moments.unit, non_finite};
  }

  [[nodiscard]] MONITOR_HD Moments moments() const { return {{origin, count, s1, s2}, unit}; }
};

MONITOR_HD inline Spread merge(const Spread& a, const Spread& b) {
  return Spread::of(merge(a.moments(), b.moments()), a.non_finite + b.non_finite);
}

// An array of float64 or float32, or none.
struct FigureArray {
  void* data = nullptr;
  bool is_float64 = false;

  MONITOR_HD explicit operator bool() const { return data != nullptr; }

  MONITOR_HD void write(std::int64_t place, double figure) const {
    if (is_float64) {
      static_cast<double*>(data)[place] = figure;
    } else {
      static_cast<float*>(data)[place] = static_cast<float>(figure);
    }
  }
};

// Which figures are wanted, and where they go.
struct StatisticsGoal {
  using Partial = Statistics;

  FigureArray mean, variance, deviation, skewness, kurtosis, min, max;
  Statistics* partials = nullptr;
  double correction = 0;

  [[nodiscard]] MONITOR_HD bool needs_higher_powers() const {
    return skewness || kurtosis || partials != nullptr;
  }
  [[nodiscard]] MONITOR_HD bool needs_moments() const {
    return mean || variance || deviation || needs_higher_powers();
  }
  [[nodiscard]] bool spread_suffices() const { return !(needs_higher_powers() || min || max); }

  MONITOR_HD void write(std::int64_t place, const Statistics& found) const {
    if (mean) mean.write(place, found.mean());
    if (variance) variance.write(place, found.variance(correction));
    if (deviation) deviation.write(place, found.deviation(correction));
    if (skewness) skewness.write(place, found.skewness());
    if (kurtosis) kurtosis.write(place, found.kurtosis());
    const bool is_empty = found.min > found.max;
    if (min) min.write(place, is_empty ? NAN : found.min);
    if (max) max.write(place, is_empty ? NAN : found.max);
    if (partials != nullptr) partials[place] = found;
  }
};

// For results that all have the same count, so that it is inverted only once: along a short axis, Moments'
// two divisions would cost more than the sums.
struct SpreadGoal {
  using Partial = Spread;

  FigureArray mean, variance, deviation;
  double per_element;
  double per_degree_of_freedom;

  static SpreadGoal of(const StatisticsGoal& goal, double count) {
    return {goal.mean, goal.variance, goal.deviation, 1 / count,
            count > goal.correction ? 1 / (count - goal.correction) : INFINITY};
  }

  // The sums of a set with an element that is not finite give a variance of NaN by themselves.
  MONITOR_HD void write(std::int64_t place, const Spread& found) const {
    const double offset = found.s1 * per_element;
    const double squares = found.s2 - found.s1 * offset;
    const double in_units = (squares < 0 ? 0 : squares) * per_degree_of_freedom;
    if (mean)
      mean.write(place, found.non_finite == 0 ? (found.origin + offset) * found.unit : found.non_finite);
    if (variance) variance.write(place, in_units * found.unit * found.unit);
    if (deviation) deviation.write(place, std::sqrt(in_units) * found.unit);
  }
};

}  // namespace monitor::kernels
