// What to try. Each line follows from some evidence of the case.
#include <algorithm>
#include <utility>

#include "daemon/explain/story.hpp"
#include "kernels/core/formatted.hpp"
#include "libmonitor/model/text.hpp"

namespace monitor::explain {
namespace {

using query::Change;
using query::Finding;

// Returns whether the learning rate rose.
bool add_jumps(Lines& lines, const Case& found) {
  bool rate_rose = false;
  for (const Jump& jump : jumps_of(found)) {
    if (!jump.is_learning_rate() || !(jump.to > jump.from) || std::exchange(rate_rose, true)) continue;
    lines.push_back(formatted("Check the learning-rate schedule: it {} from {:.3g} to {:.3g} {} step {}.",
                              jump.since ? "rose" : "jumped", jump.from, jump.to, jump.since ? "by" : "at",
                              jump.step));
  }
  return rate_rose;
}

void add_resume(Lines& lines, const Case& found, std::string_view how) {
  if (const model::StepSummary* healthy = found.last_healthy()) {
    lines.push_back(formatted("Resume from a checkpoint saved before step {}{}.", healthy->step, how));
  }
}

void add_place(Lines& lines, const Case& found) {
  const auto step = located_step(found);
  if (!step) return;
  // A vector's elements say less than a matrix's rows or columns.
  const auto damage = std::ranges::find_if(
      step->damage, [](const model::Damage& one) { return one.axes.size() > 1 && is_concentrated(one); });
  if (damage == step->damage.end()) return;
  lines.push_back(
      formatted("Look up the places named for {}. An embedding's row is a token; a layer's row is one of "
                "its outputs, and its column or channel one of its inputs.",
                damage->tensor));
}

void advise_on_forward_pass(Lines& lines, const Case& found, const Breakdown& breakdown) {
  const std::int64_t step = breakdown.first_step().step;
  if (const auto outputs = non_finite_tracks(breakdown, Role::activation); !outputs.empty()) {
    lines.push_back(
        formatted("Check the input and the weights of the module behind {}.", outputs.front()->name));
  }
  if (found.has_trouble() && found.at(found.trouble.onset).step < step) return;
  lines.push_back(
      formatted("Nothing led up to it, so run the batch of step {} by itself. Look for NaN in the data, a "
                "log or a division at 0, a row that is all masked, or an activation too large for its dtype.",
                step));
}

void advise_on_backward_pass(Lines& lines, const Breakdown& breakdown) {
  const auto bad = non_finite_tracks(breakdown, Role::gradient);
  lines.push_back(
      formatted("{} the batch of step {} under anomaly detection (torch.autograd.detect_anomaly). Look{} "
                "for an operation with no finite "
                "derivative there, such as "
                "sqrt, pow or a norm at 0.",
                breakdown.first_step().loss ? "The loss was finite, so run" : "Run",
                breakdown.first_step().step, bad.empty() ? "" : " just after " + bad.back()->name));
}

void advise_on_non_finite(Lines& lines, const Case& found, const Breakdown& breakdown) {
  const model::StepSummary& first = breakdown.first_step();
  const bool was_building_up = found.has_trouble() && found.at(found.trouble.onset).step < first.step;
  const bool rate_rose = add_jumps(lines, found);
  if (!breakdown.cured) {
    add_resume(
        lines, found,
        was_building_up && !rate_rose ? ", with a lower learning rate or tighter gradient clipping" : "");
  }
  if (!std::isfinite(first.loss.value_or(0))) {
    advise_on_forward_pass(lines, found, breakdown);
  } else if (!was_building_up) {
    advise_on_backward_pass(lines, breakdown);
  }
  add_place(lines, found);
  if (first.scale_before > 1.0) {
    lines.emplace_back(
        "Leave the loss scale alone: it is not the cause. If an activation overflows float16, use bfloat16.");
  } else if (first.skipped != true && !breakdown.cured && !was_building_up) {
    lines.emplace_back(
        "Skip the update whenever a gradient is not finite, so that one bad step cannot reach the weights.");
  }
}

void advise_on_overflow(Lines& lines, const Case& found, const Breakdown& breakdown) {
  const model::StepSummary& first = breakdown.first_step();
  if (breakdown.cured && found.alerts.empty()) {
    lines.emplace_back(
        "Nothing, unless it happens often: an overflow now and then is how a loss scaler finds its limit.");
  } else if (!breakdown.cured && breakdown.last.step > first.step &&
             breakdown.last.scale_before == first.scale_before) {
    lines.emplace_back("Lower the loss scale, or use a scaler that backs off: the scale has not moved.");
  } else if (!first.clean_scale) {
    lines.emplace_back("Start with a lower loss scale.");
  } else if (!found.alerts.empty()) {
    lines.emplace_back(
        "The gradients outgrew the scale by far. Check these batches and the learning rate, or use "
        "bfloat16.");
    add_place(lines, found);
  }
}

void advise_on_dead(Lines& lines, const Case& found) {
  add_jumps(lines, found);
  const bool is_all = std::ranges::any_of(found.trouble.swings, [](const Swing& swing) {
    return swing.role == Role::norm && swing.stays == Change::fell;
  });
  lines.emplace_back(is_all ? "The whole gradient has shrunk. Check that the loss still depends on the "
                              "model, and that the data is not repeating."
                            : "Look at the activations in and just after those layers: dead ReLUs, a "
                              "saturated GELU, sigmoid or softmax, or a gate at 0.");
  add_resume(lines, found, ", since such layers seldom come back, and try a lower learning rate");
}

void advise_on_divergence(Lines& lines, const Case& found) {
  const bool rate_rose = add_jumps(lines, found);
  if (found.trouble.lasts()) {
    add_resume(lines, found, rate_rose ? "" : ", with a lower learning rate or tighter gradient clipping");
  }
  if (!rate_rose) {
    lines.push_back(formatted(
        "Check what changed around step {}: the learning-rate schedule, the data, or the optimizer's state.",
        found.at(found.trouble.onset).step));
  }
  add_place(lines, found);
}

void advise_on_spike(Lines& lines, const Case& found) {
  add_jumps(lines, found);
  lines.push_back(formatted("Look at the batch of step {}: a spike that passes is most often bad data.",
                            found.at(found.trouble.onset).step));
  add_place(lines, found);
  lines.emplace_back("If spikes recur, clip the gradients or skip such steps.");
}

// Returns whether most gradients are too small for float16 at a scale that could be far higher.
bool add_underflow(Lines& lines, std::span<const query::RangeRow> range) {
  constexpr double kSpareDoublings = 4;
  if (range.empty()) return false;
  const query::RangeRow& half = range.front();
  const double share = half.underflow.value_or(0) + half.subnormal.value_or(0);
  const double doublings = std::floor(half.headroom.value_or(0) - kSpareDoublings);
  if (half.scale <= 1 || share < 0.5 || doublings < 1) return false;
  lines.push_back(
      formatted("Raise the loss scale to about {:.10g}, or use bfloat16: {} of the gradients are below "
                "float16's normal range.",
                half.scale * std::exp2(doublings), model::percent(share)));
  return true;
}

}  // namespace

Lines advice_for(const Case& found, std::span<const query::RangeRow> range) {
  Lines lines;
  constexpr std::size_t kBriefSteps = 16;
  const bool is_drawn_out = found.trouble.last > found.trouble.onset + kBriefSteps;
  const bool follows_from_it = found.finding == Finding::dead || !found.precursors.empty();
  if (!found.breakdown && add_underflow(lines, range) && follows_from_it) return lines;
  if (found.breakdown && found.finding == Finding::non_finite) {
    advise_on_non_finite(lines, found, *found.breakdown);
  } else if (found.breakdown && found.finding == Finding::overflow) {
    advise_on_overflow(lines, found, *found.breakdown);
  } else if (found.finding == Finding::divergence || (found.finding == Finding::spike && is_drawn_out)) {
    advise_on_divergence(lines, found);
  } else if (found.finding == Finding::spike && found.trouble.is_notable()) {
    advise_on_spike(lines, found);
  } else if (found.finding == Finding::dead && found.trouble.lasts()) {
    advise_on_dead(lines, found);
  } else if (found.finding == Finding::missing) {
    lines.emplace_back(
        "Unless they were frozen on purpose, look for a detach, a no_grad, or a branch that is no longer "
        "taken.");
  } else if (found.finding == Finding::non_finite) {
    lines.push_back(formatted("Check what writes {}. An infinity may be meant there, as in a mask.",
                              found.trouble.swings.front().name));
  }
  return lines;
}

}  // namespace monitor::explain
