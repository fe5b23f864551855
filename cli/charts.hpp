// What `report` and `watch` plot. They share the dashboard's axes and curves.
#pragma once

#include <algorithm>
#include <cmath>

#include "libmonitor/plot/curves.hpp"
#include "libmonitor/query/client.hpp"

namespace monitor::cli {

struct Chart {
  std::string title;
  query::Series series;
  plot::Metric metric = plot::Metric::loss;

  [[nodiscard]] bool has_data() const {
    return std::ranges::any_of(series.buckets, [&](const query::Bucket& bucket) {
      return plot::extent_of(bucket, metric) || plot::non_finite_steps(bucket, metric) > 0;
    });
  }
};

// Loss, norm and scale, as far as the run has them.
inline std::vector<Chart> main_charts(const query::Series& series) {
  std::vector<Chart> charts{{"Loss", series, plot::Metric::loss},
                            {"Gradient norm", series, plot::Metric::grad_norm},
                            {"Loss scale", series, plot::Metric::loss_scale}};
  std::erase_if(charts, [](const Chart& chart) { return !chart.has_data(); });
  return charts;
}

// From half a step before the first bucket to half a step after the last.
inline plot::Span span_of(const query::Series& series) {
  if (series.buckets.empty()) return {};
  return {static_cast<double>(series.buckets.front().first_step) - 0.5,
          static_cast<double>(series.buckets.back().last_step) + 0.5};
}

// From 0 at the span's start to 1 at its end.
inline double share_of(double place, plot::Span span) {
  return span.size() > 0 ? std::clamp((place - span.from) / span.size(), 0.0, 1.0) : 0.5;
}

// Whole step numbers, about `most` of them.
inline std::vector<std::int64_t> step_ticks(plot::Span span, int most) {
  std::vector<std::int64_t> steps;
  for (const plot::Tick& tick : plot::ticks_of({.limits = span}, most)) {
    if (tick.position == std::round(tick.position)) steps.push_back(plot::to_step(tick.position));
  }
  return steps;
}

// Damaged tensors first, then by falling norm.
inline void sort_worst_first(std::vector<query::TensorRow>& tensors) {
  std::ranges::stable_sort(tensors, std::greater(), [](const query::TensorRow& tensor) {
    return std::tuple(tensor.figures.first_non_finite.has_value(), tensor.kind == "gradient",
                      tensor.figures.l2_norm);
  });
}

}  // namespace monitor::cli
