#include "libmonitor/model/metrics.hpp"

#include <array>
#include <cmath>
#include <functional>

#include "libmonitor/model/summary.hpp"

namespace monitor::model {
namespace {

using kernels::Figures;
using kernels::Partial;

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

template <auto Field>
double count(const TensorFacts& facts) {
  return static_cast<double>(std::invoke(Field, facts.result.partial));
}

template <auto Field>
double share(const TensorFacts& facts) {
  return count<Field>(facts) / count<&Partial::count>(facts);
}

template <auto Field>
double figure(const TensorFacts& facts) {
  const auto value =
      facts.figures != nullptr ? facts.figures->*Field : facts.result.figures(facts.divisor).*Field;
  return value ? static_cast<double>(*value) : kNone;
}

// The figure that is read most, so it does without the others.
double l2_norm(const TensorFacts& facts) {
  const Partial& partial = facts.result.partial;
  if (partial.count > 0 && partial.moments.count() == 0) return kNone;
  return partial.moments.squares().norm(facts.divisor);
}

double rms(const TensorFacts& facts) {
  return l2_norm(facts) / std::sqrt(facts.result.partial.moments.count());
}

constexpr auto kTensorMetrics = std::to_array<TensorMetric>({
    {"l2_norm", l2_norm},
    {"l1_norm", figure<&Figures::l1_norm>},
    {"rms", rms},
    {"abs_max", figure<&Figures::abs_max>},
    {"min", figure<&Figures::min>},
    {"max", figure<&Figures::max>},
    {"mean", figure<&Figures::mean>},
    {"variance", figure<&Figures::variance>},
    {"std", figure<&Figures::std>},
    {"skewness", figure<&Figures::skewness>},
    {"kurtosis", figure<&Figures::kurtosis>},
    {"zero_share", share<&Partial::zero_count>},
    {"subnormal_share", share<&Partial::subnormal_count>},
    {"non_finite_share", share<&Partial::non_finite_count>},
    {"count", count<&Partial::count>},
    {"zero_count", count<&Partial::zero_count>},
    {"subnormal_count", count<&Partial::subnormal_count>},
    {"non_finite_count", count<&Partial::non_finite_count>},
    {"nan_count", count<&Partial::nan_count>},
    {"pos_inf_count", count<&Partial::pos_inf_count>},
    {"neg_inf_count", count<&Partial::neg_inf_count>},
    {"first_non_finite", figure<&Figures::first_non_finite>},
    {"argmin", figure<&Figures::argmin>},
    {"argmax", figure<&Figures::argmax>},
    {"abs_argmax", figure<&Figures::abs_argmax>},
});

}  // namespace

std::span<const TensorMetric> tensor_metrics() { return kTensorMetrics; }

double read_metric(const TensorMetric& metric, const StepRecord& record, std::size_t place) {
  const auto& tensors = record.schema->tensors;
  if (record.tensors.size() != tensors.size() || tensors[place].absent) return kNone;
  return metric.read(
      {tensors[place], record.tensors[place], divisor_for(tensors[place], record.scale_before)});
}

}  // namespace monitor::model
