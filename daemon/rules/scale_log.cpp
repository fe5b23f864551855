#include "daemon/rules/scale_log.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/core/formatted.hpp"
#include "libmonitor/model/range.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

using model::Decision;
using model::ScaleDecision;
using model::StepSummary;

// Scalers grow by 2 as a rule. A rise by more than this is a restored checkpoint or a new scaler.
constexpr double kLargestGrowth = 4;
constexpr double kNearLimitDoublings = 1;
// So far below a scale that worked, an overflow that is not near the limit is not the scale's doing.
constexpr double kFutileBackoff = 16;

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

struct Diagnosis {
  OverflowCause cause = OverflowCause::unclear;
  std::string evidence;
};

std::optional<double> headroom_of(const StepSummary& step) {
  return model::headroom(step.largest_gradient, kernels::DType::float16);
}

// Values that are too large for the scale have finite neighbours near float16's limit. A NaN that no scale
// cures has none, and outlives the backoffs.
Diagnosis diagnose(const StepSummary& step) {
  using enum OverflowCause;
  const double scale = step.scale_before.value_or(1);
  const double loss = step.loss.value_or(0);
  // A loss that was worked out from the scaled one may have overflowed with it.
  if (std::isnan(loss) || (std::isinf(loss) && !(step.marks.loss_inferred && scale > 1))) {
    return {every_scale, "the loss itself is not finite"};
  }
  if (!step.scale_before) return {every_scale, "no loss scale is in force"};
  if (!(scale > 1)) return {every_scale, formatted("it is not finite even at scale {:g}", scale)};
  if (headroom_of(step).value_or(INFINITY) < kNearLimitDoublings) {
    return {scale_too_high,
            formatted("the finite values reach {:.5g}, and float16 ends at 65504", step.largest_gradient)};
  }
  if (!step.clean_scale) return {};
  if (scale > *step.clean_scale) {
    return {scale_too_high, formatted("the last clean step had scale {:.10g}", *step.clean_scale)};
  }
  if (scale * kFutileBackoff > *step.clean_scale) return {};
  return {every_scale,
          formatted("{} in a row since a clean one at scale {:.10g}, and no finite value is near "
                    "float16's limit",
                    model::counted(step.bad_steps, "bad step"), *step.clean_scale)};
}

std::string reason_for_overflow(const StepSummary& step) {
  std::string reason = describe_damage(step);
  const auto located = std::ranges::find(step.damage, step.bad_tensor, &model::Damage::tensor);
  if (located != step.damage.end() && located->non_finite_count > 1)
    reason += " (" + describe_place(*located) + ")";
  if (const auto [cause, evidence] = diagnose(step); cause != OverflowCause::unclear) {
    reason +=
        (cause == OverflowCause::every_scale ? "; NaN at every scale: " : "; scale too high: ") + evidence;
  }
  return reason + (step.marks.gave_up ? "; the scaler has given up at its floor" : "");
}

std::string reason_at(const StepSummary& step, double growth) {
  if (step.marks.spiked)
    return formatted("skipped for a spike of the norm to {:.5g}", grad_norm_of(step).value_or(NAN));
  if (step.totals.non_finite_count > 0) return reason_for_overflow(step);
  std::string reason = model::counted(step.clean_steps, "clean step") + " in a row";
  if (const auto headroom = headroom_of(step); headroom && growth > 1) {
    const double left = *headroom - std::log2(growth);
    reason += left >= 0 ? formatted("; {:.1f} doublings of headroom left in float16", left)
                        : "; no headroom left in float16";
  }
  return reason;
}

std::string reason_for_reset(const StepSummary& previous, const StepSummary& step) {
  if (step.gap_before > 0) return "the scale changed during " + model::counted(step.gap_before, "lost step");
  if (step.step > previous.step && step.sequence > previous.sequence)
    return "the trainer set the scale, as after a resume";
  return formatted(
      "the run resumed at step {} after step {}, with the scale of a checkpoint or of a new scaler",
      step.step, previous.step);
}

// What a scaler did when it answered `step` by going from `before` to `after`.
std::optional<ScaleDecision> decision_at(const StepSummary& step, double before, double after) {
  const bool is_bad = step.totals.non_finite_count > 0 || step.marks.spiked;
  if (is_same(before, after) && !is_bad) return std::nullopt;
  ScaleDecision entry{.step = step.step,
                      .scale_before = before,
                      .scale_after = after,
                      .tensor = step.bad_tensor,
                      .reason = reason_at(step, after / before)};
  if (!is_same(before, after)) entry.decision = after > before ? Decision::grow : Decision::backoff;
  return entry;
}

// Whether a scaler's answer to `previous` accounts for the scale that `step` then had.
bool explains(const StepSummary& previous, const StepSummary& step, double before, double after) {
  if (previous.scale_after || step.gap_before > 0 || step.step < previous.step) return false;
  if (is_same(before, after)) return true;
  if (previous.totals.non_finite_count > 0) return after < before;
  return after > before && after <= before * kLargestGrowth;
}

std::optional<ScaleDecision> decision_between(const StepSummary& previous, const StepSummary& step) {
  if (!previous.scale_before || !step.scale_before) return std::nullopt;
  const double before = previous.scale_after.value_or(*previous.scale_before);
  const double after = *step.scale_before;
  if (explains(previous, step, before, after)) return decision_at(previous, before, after);
  if (is_same(before, after)) return std::nullopt;
  return ScaleDecision{.step = step.step,
                       .decision = Decision::reset,
                       .scale_before = before,
                       .scale_after = after,
                       .reason = reason_for_reset(previous, step)};
}

}  // namespace

OverflowCause cause_of(const StepSummary& step) { return diagnose(step).cause; }

std::string evidence_for_cause(const StepSummary& step) { return diagnose(step).evidence; }

std::vector<ScaleDecision> scale_decisions(const StepSummary& previous, const StepSummary& step) {
  std::vector<ScaleDecision> entries;
  if (auto entry = decision_between(previous, step)) entries.push_back(std::move(*entry));
  if (step.scale_before && step.scale_after) {
    if (auto entry = decision_at(step, *step.scale_before, *step.scale_after))
      entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace monitor::daemon
