// A tensor's figures by name, for rules, plots and exports. docs/config.md explains each.
#pragma once

#include <span>
#include <string_view>

#include "libmonitor/model/record.hpp"

namespace monitor::model {

struct TensorFacts {
  const TensorInfo& info;
  const TensorResult& result;
  double divisor = 1;                         // of the stored values: see divisor_for()
  const kernels::Figures* figures = nullptr;  // spares the work when many metrics are read
};

// `read` works out that one figure alone. It is unscaled, and NaN where it does not exist.
struct TensorMetric {
  std::string_view name;
  double (*read)(const TensorFacts&);
};

std::span<const TensorMetric> tensor_metrics();

// Null for an unknown name.
template <class Metric>
const Metric* find_metric(std::span<const Metric> metrics, std::string_view name) {
  for (const Metric& metric : metrics) {
    if (metric.name == name) return &metric;
  }
  return nullptr;
}

inline const TensorMetric* find_tensor_metric(std::string_view name) {
  return find_metric(tensor_metrics(), name);
}

// Of the record's tensor at `place`. NaN also when that is absent or the record has no detail.
double read_metric(const TensorMetric& metric, const StepRecord& record, std::size_t place);

}  // namespace monitor::model
