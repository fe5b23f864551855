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

void StepBucket::take(const StepBucket& other) {
  Bucket& a = totals;
  const Bucket& b = other.totals;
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
  a.incomplete_steps += b.incomplete_steps;
  for (std::size_t i = 0; i < other.scalars.size(); ++i) {
    const ScalarExtent& theirs = other.scalars[i];
    const bool in_step = i < scalars.size() && scalars[i].name == theirs.name;  // as nearly always
    auto ours = in_step ? scalars.begin() + static_cast<std::ptrdiff_t>(i)
                        : std::ranges::find(scalars, theirs.name, &ScalarExtent::name);
    if (ours == scalars.end()) ours = scalars.insert(ours, {theirs.name});
    widen(ours->finite, theirs.finite);
    ours->non_finite |= theirs.non_finite;
  }
}

Zoom Zoom::of(query::StepRange wanted, std::uint64_t buckets) {
  const auto span = [&](int bits) {
    return static_cast<std::uint64_t>(wanted.to >> bits) - static_cast<std::uint64_t>(wanted.from >> bits);
  };
  Zoom zoom{wanted};
  while (zoom.shift < std::numeric_limits<std::int64_t>::digits && span(zoom.shift) >= buckets) ++zoom.shift;
  const auto low_bits = static_cast<std::int64_t>(zoom.width() - 1);
  zoom.range.from &= ~low_bits;
  zoom.range.to |= low_bits;
  return zoom;
}

void Buckets::add(const model::StepSummary& step) {
  if (step.gap_before > 0) {
    const std::int64_t at = gap_step_of(step);
    add(StepBucket{{.first_step = at, .last_step = at, .gap_steps = step.gap_before}});
  }
  StepBucket bucket{{.first_step = step.step,
                     .last_step = step.step,
                     .steps = 1,
                     .loss = extent_of(step.loss),
                     .grad_norm = extent_of(grad_norm_of(step)),
                     .loss_scale = extent_of(step.scale_before),
                     .non_finite_steps = step.totals.non_finite_count > 0 ? 1U : 0U,
                     .non_finite_loss_steps = std::isfinite(step.loss.value_or(0)) ? 0U : 1U,
                     .skipped_steps = step.skipped.value_or(false) ? 1U : 0U,
                     .absent_steps = step.totals.tensor_count == 0 ? 1U : 0U,
                     .incomplete_steps = step.ranks.is_complete() ? 0U : 1U}};
  for (const auto& [name, value] : step.scalars) {
    bucket.scalars.push_back({name, extent_of(value), !std::isfinite(value)});
  }
  add(bucket);
}

void Buckets::add(const StepBucket& narrower) {
  const auto [cell, is_new] = cells_.try_emplace(narrower.totals.first_step >> shift_, narrower);
  if (!is_new) cell->second.take(narrower);
}

}  // namespace monitor::history
