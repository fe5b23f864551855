#include "daemon/rules/scale_log.hpp"

#include <cmath>
#include <format>

#include "libmonitor/model/text.hpp"

namespace monitor::daemon {
namespace {

using model::Decision;
using model::ScaleDecision;
using model::StepSummary;

// Scalers grow by 2 as a rule. A rise by more than this is a restored checkpoint or a new scaler.
constexpr double kLargestGrowth = 4;

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

std::string reason_at(const StepSummary& step) {
  if (step.marks.spiked)
    return std::format("skipped for a spike of the norm to {:.5g}", grad_norm_of(step).value_or(NAN));
  if (step.totals.non_finite_count == 0) return model::counted(step.clean_steps, "clean step") + " in a row";
  return describe_damage(step) + (step.marks.gave_up ? "; the scaler has given up at its floor" : "");
}

// What a scaler did when it answered `step` by going from `before` to `after`.
std::optional<ScaleDecision> decision_at(const StepSummary& step, double before, double after) {
  const bool is_bad = step.totals.non_finite_count > 0 || step.marks.spiked;
  if (is_same(before, after) && !is_bad) return std::nullopt;
  ScaleDecision entry{.step = step.step,
                      .scale_before = before,
                      .scale_after = after,
                      .tensor = step.bad_tensor,
                      .reason = reason_at(step)};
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
                       .reason = step.gap_before > 0 ? "the scale changed during " +
                                                           model::counted(step.gap_before, "lost step")
                                                     : "the trainer set the scale, as after a resume"};
}

}  // namespace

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
