#include "daemon/rules/metrics.hpp"

#include <array>
#include <cmath>
#include <functional>

namespace monitor::daemon {
namespace {

using kernels::Figures;
using kernels::Partial;

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

double loss(const StepFacts& facts) { return facts.step.loss.value_or(kNone); }
double loss_scale(const StepFacts& facts) { return facts.step.scale_before.value_or(kNone); }
double grad_norm(const StepFacts& facts) { return grad_norm_of(facts.step).value_or(kNone); }

double grad_norm_ratio(const StepFacts& facts) {
  return facts.usual_norm > 0 ? grad_norm(facts) / facts.usual_norm : kNone;
}

double non_finite_loss(const StepFacts& facts) {
  if (!facts.step.loss) return kNone;
  return std::isfinite(*facts.step.loss) ? 0 : 1;
}

double non_finite_count(const StepFacts& facts) {
  const kernels::Totals& totals = facts.step.totals;
  return totals.tensor_count > 0 ? static_cast<double>(totals.non_finite_count) : kNone;
}

// Only a scale above 1 can be the cause of an overflow.
double non_finite_without_scale(const StepFacts& facts) {
  return loss_scale(facts) > 1 ? 0 : non_finite_count(facts);
}

template <auto Field>
double count(const TensorFacts& facts) {
  return static_cast<double>(std::invoke(Field, facts.partial));
}

template <auto Field>
double figure(const TensorFacts& facts) {
  const auto& value = facts.figures.*Field;
  return value ? static_cast<double>(*value) : kNone;
}

constexpr auto kStepMetrics = std::to_array<StepMetric>({
    {"loss", Blame::nothing, loss, "the loss is {}, {}"},
    {"loss_scale", Blame::damaged_tensor, loss_scale, "the loss scale is {}, {}"},
    {"grad_norm", Blame::largest_gradient, grad_norm, "the gradient norm is {}, {}"},
    {"l2_norm", Blame::largest_gradient, grad_norm, "the gradient norm is {}, {}"},
    {"grad_norm_ratio", Blame::largest_gradient, grad_norm_ratio,
     "the gradient norm is {} times its recent median, {}"},
    {"non_finite_loss", Blame::nothing, non_finite_loss, "the loss is NaN or infinite"},
    {"non_finite_count", Blame::damaged_tensor, non_finite_count, "the gradients are damaged"},
    {"non_finite_without_scale", Blame::damaged_tensor, non_finite_without_scale,
     "the gradients are damaged"},
});

constexpr auto kTensorMetrics = std::to_array<TensorMetric>({
    {"count", count<&Partial::count>},
    {"nan_count", count<&Partial::nan_count>},
    {"pos_inf_count", count<&Partial::pos_inf_count>},
    {"neg_inf_count", count<&Partial::neg_inf_count>},
    {"non_finite_count", count<&Partial::non_finite_count>},
    {"zero_count", count<&Partial::zero_count>},
    {"subnormal_count", count<&Partial::subnormal_count>},
    {"first_non_finite", figure<&Figures::first_non_finite>},
    {"min", figure<&Figures::min>},
    {"max", figure<&Figures::max>},
    {"abs_max", figure<&Figures::abs_max>},
    {"argmin", figure<&Figures::argmin>},
    {"argmax", figure<&Figures::argmax>},
    {"abs_argmax", figure<&Figures::abs_argmax>},
    {"mean", figure<&Figures::mean>},
    {"variance", figure<&Figures::variance>},
    {"std", figure<&Figures::std>},
    {"skewness", figure<&Figures::skewness>},
    {"kurtosis", figure<&Figures::kurtosis>},
    {"l1_norm", figure<&Figures::l1_norm>},
    {"l2_norm", figure<&Figures::l2_norm>},
});

}  // namespace

std::span<const StepMetric> step_metrics() { return kStepMetrics; }
std::span<const TensorMetric> tensor_metrics() { return kTensorMetrics; }

}  // namespace monitor::daemon
