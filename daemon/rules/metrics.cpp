#include "daemon/rules/metrics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "daemon/rules/ranks.hpp"
#include "libmonitor/model/unscale.hpp"

namespace monitor::daemon {
namespace {

using model::StepRecord;

// Pauses before this step are compilation and warming up, and say nothing about later ones.
constexpr std::uint64_t kFirstSteadyStep = 3;
constexpr double kGrowthInGradients = 1.25;
// What counts as progress is at least this many times the noise of one step's loss.
constexpr double kLeastProgressInSigmas = 8;

double truth(bool condition) { return condition ? 1 : 0; }

double loss(const StepFacts& facts) { return facts.step->loss.value_or(kNoFigure); }
double loss_scale(const StepFacts& facts) { return facts.past.scale; }
double grad_norm(const StepFacts& facts) { return grad_norm_of(*facts.step).value_or(kNoFigure); }

template <double Past::* Field>
double remembered(const StepFacts& facts) {
  return facts.past.*Field;
}

double non_finite_loss(const StepFacts& facts) {
  return facts.step->loss ? truth(!std::isfinite(*facts.step->loss)) : kNoFigure;
}

double progress_lost(const StepFacts& facts) {
  return std::isfinite(loss(facts)) ? facts.past.progress.lost() : kNoFigure;
}

double non_finite_count(const StepFacts& facts) {
  const kernels::Totals& totals = facts.step->totals;
  return totals.tensor_count > 0 ? static_cast<double>(totals.non_finite_count) : kNoFigure;
}

// Only a scale above 1 can be the cause of an overflow.
double non_finite_without_scale(const StepFacts& facts) {
  return loss_scale(facts) > 1 ? 0 : non_finite_count(facts);
}

double bad_step_share(const StepFacts& facts) { return std::popcount(facts.past.bad_steps) / 64.0; }

double clean_scale(const StepFacts& facts) {
  return non_finite_count(facts) == 0 ? loss_scale(facts) : kNoFigure;
}

double lowered_scale(const StepFacts& facts) {
  return loss_scale(facts) < facts.past.highest_scale ? loss_scale(facts) : kNoFigure;
}

// A part of some elements.
struct Share {
  std::uint64_t part = 0;
  std::uint64_t whole = 0;

  [[nodiscard]] double value() const { return static_cast<double>(part) / static_cast<double>(whole); }
};

void add_zeros(const model::TensorResult& tensor, Share& share) {
  share.part += tensor.partial.zero_count;
  share.whole += tensor.partial.count;
}

// Each sign's bins begin with the smallest magnitudes, and a healthy tensor has few of those.
void add_float16_subnormals(const model::TensorResult& tensor, Share& share) {
  if (!tensor.bins) return;
  const auto& bins = *tensor.bins;
  const auto is_subnormal = [](kernels::BinCount bin) {
    return kernels::is_subnormal_bin(bin.bin(), kernels::DType::float16);
  };
  const auto negatives = std::ranges::lower_bound(bins, kernels::kNegativeBin, {}, &kernels::BinCount::bin);
  for (const auto sign : {std::span(bins.begin(), negatives), std::span(negatives, bins.end())}) {
    for (auto bin = sign.begin(); bin != sign.end() && is_subnormal(*bin); ++bin) share.part += bin->count();
  }
  share.whole += tensor.partial.count - tensor.partial.zero_count - tensor.partial.non_finite_count();
}

// Autocast hands float32 gradients to the optimizer, so the loss scale is the only sign of float16.
bool was_float16(const StepRecord& record, std::size_t place) {
  return record.schema->tensors[place].dtype == kernels::DType::float16 ||
         record.scale_before.value_or(1) != 1;
}

template <auto Add, bool kOnlyFloat16 = false>
double share_of_step(const StepFacts& facts) {
  const StepRecord& record = *facts.record;
  if (!facts.step->has_detail || non_finite_count(facts) != 0) return kNoFigure;
  Share share;
  for (std::size_t i = 0; i < record.tensors.size(); ++i) {
    const bool is_gradient = record.schema->tensors[i].kind == model::TensorKind::gradient;
    if (is_gradient && (!kOnlyFloat16 || was_float16(record, i))) Add(record.tensors[i], share);
  }
  return share.value();
}

double idle_s(const StepFacts& facts) { return facts.silence.idle_s; }
double blocked_s(const StepFacts& facts) { return facts.silence.blocked_s; }

double died(const StepFacts& facts) {
  return truth(facts.end->ending == model::Ending::exception || facts.end->ending == model::Ending::vanished);
}

constexpr auto kStepMetrics = std::to_array<StepMetric>({
    {"loss", loss, "the loss is {}"},
    {"non_finite_loss", non_finite_loss, "the loss is NaN or infinite", Blame::origin},
    {"progress_lost", progress_lost, "the share of its progress that the loss has given back is {}"},
    {"grad_norm", grad_norm, "the gradient norm is {}", Blame::largest_gradient},
    {"l2_norm", grad_norm, "the gradient norm is {}", Blame::largest_gradient},
    {"zero_share", share_of_step<add_zeros>, "the share of zeros in the gradients is {}"},
    {"underflow_share", share_of_step<add_float16_subnormals, true>,
     "the share of gradient values below float16's normal range is {}"},
    {"float16_subnormal_share", share_of_step<add_float16_subnormals>,
     "the share of gradient values below float16's normal range is {}"},
    {"non_finite_count", non_finite_count, "the gradients are damaged", Blame::damaged_tensor},
    {"non_finite_without_scale", non_finite_without_scale, "the gradients are damaged",
     Blame::damaged_tensor},
    {"bad_step", remembered<&Past::bad_step>, "steps are skipped or damaged", Blame::damaged_tensor},
    {"bad_step_share", bad_step_share, "the share of skipped or damaged steps among the last 64 is {}",
     Blame::damaged_tensor},
    {"loss_scale", loss_scale, "the loss scale is {}", Blame::damaged_tensor},
    {"clean_scale", clean_scale, "the loss scale that works is {}"},
    {"lowered_scale", lowered_scale, "the loss scale has fallen to {}", Blame::damaged_tensor},
    {"scale_change", remembered<&Past::scale_change>, "the loss scale's factor from step to step is {}"},
    {"step_time_s", remembered<&Past::pause_s>, "the time of a step in seconds is {}"},
    {"damaged_ranks", damaged_ranks, "some ranks have damaged gradients", Blame::damaged_tensor},
    {"rank_norm_ratio", rank_norm_ratio, "the factor by which a rank's gradient norm stands apart is {}",
     Blame::outlier},
    {"differing_replicas", differing_replicas, "replicas that should be equal differ", Blame::mismatch},
    {"missing_ranks", missing_ranks, "the step is incomplete", Blame::missing},
    {"idle_s", idle_s, "the seconds since the last step are {}", Blame::nothing, Moment::silence},
    {"blocked_s", blocked_s, "the trainer sends no step and uses no CPU; the seconds so far are {}",
     Blame::nothing, Moment::silence},
    {"died", died, "the trainer has died", Blame::ending, Moment::end},
});

double present(const StepRecord& /*record*/, std::size_t /*place*/) { return 0; }

double all_zero(const StepRecord& record, std::size_t place) {
  const kernels::Partial& partial = record.tensors[place].partial;
  return partial.count > 0 ? truth(partial.zero_count == partial.count) : kNoFigure;
}

double norm_share(const StepRecord& record, std::size_t place) {
  const kernels::Partial& partial = record.tensors[place].partial;
  if (record.schema->tensors[place].kind != model::TensorKind::gradient || partial.count == 0)
    return kNoFigure;
  return partial.moments.squares().norm() / model::unscaled_norm(record.totals, 1);
}

double float16_subnormal_share(const StepRecord& record, std::size_t place) {
  Share share;
  add_float16_subnormals(record.tensors[place], share);
  return share.value();
}

double underflow_share(const StepRecord& record, std::size_t place) {
  return was_float16(record, place) ? float16_subnormal_share(record, place) : kNoFigure;
}

constexpr auto kPlacedMetrics = std::to_array<PlacedMetric>({
    {"absent", present, 1, "is missing"},
    {"all_zero", all_zero, kNoFigure, "is exactly 0"},
    {"norm_share", norm_share},
    {"underflow_share", underflow_share},
    {"float16_subnormal_share", float16_subnormal_share},
});

}  // namespace

void Progress::add(double loss) {
  if (!std::isfinite(loss)) return;
  was_negative_ = was_negative_ || loss < 0;
  if (std::isnan(first_)) first_ = loss;
  smooth_.add(loss);
  if (const double now = smooth_.usual(); now < best_) {
    best_ = now;
    noise_at_best_ = smooth_.sigma();
  }
}

// A run that was resumed or is fine-tuned has made little progress of its own, so the floors stand in for it.
// A loss that can be negative, such as a policy gradient's, is no measure of progress.
double Progress::lost() const {
  if (was_negative_) return kNoFigure;
  return (smooth_.usual() - best_) /
         std::max({first_ - best_, best_, kLeastProgressInSigmas * noise_at_best_});
}

void Past::add(const model::StepSummary& next) {
  const bool follows = steps > 0 && next.gap_before == 0;
  pause_s = follows ? (static_cast<double>(next.time_ns) - static_cast<double>(time_ns)) / 1e9 : kNoFigure;
  if (steps >= kFirstSteadyStep && pause_s > longest_pause_s) longest_pause_s = pause_s;
  if (steps > 0 && next.step < step) progress = {};  // the trainer has gone back to a checkpoint
  progress.add(next.loss.value_or(kNoFigure));

  const double next_scale = next.scale_before.value_or(kNoFigure);
  scale_change = next_scale / scale;
  scale = next_scale;
  highest_scale = std::fmax(highest_scale, scale);
  // A scaler finds its limit by overflowing: at its start, after a reset, and each time it grows.
  const bool overflows = next.totals.non_finite_count > 0;
  const bool is_probe = overflows && scale > std::max(clean_scale, 1.0);
  if (!overflows && next.totals.tensor_count > 0) clean_scale = std::fmax(scale, 0);
  bad_step = is_probe ? kNoFigure : truth(overflows || next.skipped.value_or(false));
  bad_steps = bad_steps << 1 | (bad_step == 1 ? 1U : 0U);

  const std::uint64_t gradients = next.totals.tensor_count;
  has_grown = static_cast<double>(gradients) > kGrowthInGradients * static_cast<double>(most_gradients);
  most_gradients = std::max(most_gradients, gradients);
  step = next.step;
  time_ns = next.time_ns;
  ++steps;
}

std::span<const StepMetric> step_metrics() { return kStepMetrics; }
std::span<const PlacedMetric> placed_metrics() { return kPlacedMetrics; }

}  // namespace monitor::daemon
