#include "daemon/history/buckets.hpp"

#include <algorithm>
#include <cmath>

namespace monitor::history {
namespace {

using query::Bucket;
using query::Extent;

std::optional<Extent> extent_of(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return std::nullopt;
  return Extent{*value, *value};
}

void widen(std::optional<Extent>& extent, const std::optional<Extent>& other) {
  if (!other) return;
  extent = extent ? Extent{std::min(extent->min, other->min), std::max(extent->max, other->max)} : *other;
}

}  // namespace

std::int64_t gap_step_of(const model::StepSummary& step) {
  return step.gap_before > 0 && step.step > std::numeric_limits<std::int64_t>::min() ? step.step - 1
                                                                                     : step.step;
}

Bucket merge(Bucket a, const Bucket& b) {
  a.first_step = std::min(a.first_step, b.first_step);
  a.last_step = std::max(a.last_step, b.last_step);
  a.steps += b.steps;
  widen(a.loss, b.loss);
  widen(a.grad_norm, b.grad_norm);
  widen(a.loss_scale, b.loss_scale);
  a.non_finite_steps += b.non_finite_steps;
  a.non_finite_loss_steps += b.non_finite_loss_steps;
  a.skipped_steps += b.skipped_steps;
  a.absent_steps += b.absent_steps;
  a.gap_steps += b.gap_steps;
  return a;
}

void Buckets::add(const model::StepSummary& step) {
  if (step.gap_before > 0) {
    add(Bucket{
        .first_step = gap_step_of(step), .last_step = gap_step_of(step), .gap_steps = step.gap_before});
  }
  add(Bucket{.first_step = step.step,
             .last_step = step.step,
             .steps = 1,
             .loss = extent_of(step.loss),
             .grad_norm = extent_of(grad_norm_of(step)),
             .loss_scale = extent_of(step.scale_before),
             .non_finite_steps = step.totals.non_finite_count > 0 ? 1U : 0U,
             .non_finite_loss_steps = std::isfinite(step.loss.value_or(0)) ? 0U : 1U,
             .skipped_steps = step.skipped.value_or(false) ? 1U : 0U,
             .absent_steps = step.totals.tensor_count == 0 ? 1U : 0U});
}

void Buckets::add(const Bucket& narrower) {
  const auto [cell, is_new] = cells_.try_emplace(narrower.first_step >> shift_, narrower);
  if (!is_new) cell->second = merge(cell->second, narrower);
}

}  // namespace monitor::history
