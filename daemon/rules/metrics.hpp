// The figures that rules can watch. All are unscaled, and NaN where the figure does not exist.
#pragma once

#include <span>
#include <string_view>

#include "kernels/core/figures.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::daemon {

// What an alert on a step's figure points at.
enum class Blame : std::uint8_t { nothing, damaged_tensor, largest_gradient };

struct StepFacts {
  const model::StepSummary& step;
  double usual_norm;  // of the steps before
};

struct StepMetric {
  std::string_view name;
  Blame blame;
  double (*read)(const StepFacts&);
  std::string_view phrase;  // a format of the value and the limit, for a value other than 0
};

struct TensorFacts {
  const kernels::Partial& partial;
  kernels::Figures figures;
};

struct TensorMetric {
  std::string_view name;
  double (*read)(const TensorFacts&);
};

// The metric `scalar.NAME` is the trainer's scalar NAME.
inline constexpr std::string_view kScalarPrefix = "scalar.";

std::span<const StepMetric> step_metrics();
std::span<const TensorMetric> tensor_metrics();

// Null for an unknown name.
template <class Metric>
const Metric* find_metric(std::span<const Metric> metrics, std::string_view name) {
  for (const Metric& metric : metrics) {
    if (metric.name == name) return &metric;
  }
  return nullptr;
}

}  // namespace monitor::daemon
