#include "libmonitor/model/summary.hpp"

#include <algorithm>

#include "kernels/core/formatted.hpp"
#include "kernels/core/tensor_view.hpp"
#include "libmonitor/model/merge.hpp"
#include "libmonitor/model/range.hpp"
#include "libmonitor/model/text.hpp"
#include "libmonitor/model/unscale.hpp"

namespace monitor::model {
namespace {

// Summaries are never thinned, so a run that stays broken for days keeps less of each step's damage.
constexpr std::uint64_t kFullyLocatedSteps = 32;

void add_overflow_facts(StepSummary& step, const StepRecord& record, const StepSummary& previous) {
  const bool is_bad = record.totals.non_finite_count > 0;
  step.bad_steps = is_bad ? previous.bad_steps + 1 : 0;
  step.clean_scale = is_bad ? previous.clean_scale : record.scale_before;
  step.damage = record.damage;
  if (step.bad_steps > kFullyLocatedSteps && step.damage.size() > 1) step.damage.resize(1);
  for (std::size_t place = 0; step.has_detail && place < record.tensors.size(); ++place) {
    if (record.schema->tensors[place].kind != TensorKind::gradient) continue;
    step.largest_gradient = std::max(step.largest_gradient, largest_of(record.tensors[place].partial));
  }
}

}  // namespace

StepSummary summarize(const StepRecord& record, const StepSummary& previous) {
  const Schema& schema = *record.schema;
  const bool schema_lost = schema.tensors.empty() && record.totals.tensor_count > 0;
  StepSummary step{.sequence = record.sequence,
                   .gap_before = record.sequence - previous.sequence - 1,
                   .step = record.step,
                   .time_ns = record.time_ns,
                   .placement = record.placement,
                   .has_detail = !schema_lost && record.tensors.size() == schema.tensors.size(),
                   .loss = record.loss,
                   .scale_before = record.scale_before,
                   .scale_after = record.scale_after,
                   .skipped = record.skipped,
                   .marks = record.marks,
                   .totals = record.totals,
                   .ranks = record.ranks};
  if (record.totals.non_finite_count == 0) {
    const bool continues = step.gap_before == 0 && previous.scale_before == step.scale_before;
    step.clean_steps = (continues ? previous.clean_steps : 0) + (record.marks.spiked ? 0 : 1);
  } else if (record.totals.first_bad_tensor < schema.tensors.size()) {
    const TensorInfo& tensor = schema.tensors[record.totals.first_bad_tensor];
    step.bad_tensor = tensor.name;
    step.bad_coordinates = kernels::coordinates_of(record.totals.first_bad_index, tensor.shape);
    for (std::size_t axis = 0; axis < tensor.shard_offset.size(); ++axis) {
      step.bad_coordinates[axis] += tensor.shard_offset[axis];
    }
  } else if (const auto& coverage = record.ranks.coverage; coverage && coverage->spot) {
    step.bad_tensor = coverage->spot->tensor;
    step.bad_coordinates = coverage->spot->coordinates;
  }
  add_overflow_facts(step, record, previous);
  for (std::size_t i = 0; i < std::min(record.scalars.size(), schema.scalar_names.size()); ++i) {
    step.scalars.push_back({schema.scalar_names[i], record.scalars[i]});
  }
  return step;
}

std::optional<double> grad_norm_of(const StepSummary& step) {
  const double norm = unscaled_norm(step.totals, step.scale_before.value_or(1));
  return std::isnan(norm) ? std::nullopt : std::optional(norm);
}

double divisor_for(const TensorInfo& tensor, std::optional<double> loss_scale) {
  const bool is_scaled = tensor.kind == TensorKind::gradient || tensor.kind == TensorKind::local_gradient;
  return is_scaled ? divisor_for(loss_scale.value_or(1)) : 1;
}

namespace {

std::string count_damage(const StepSummary& step) {
  const kernels::Totals& totals = step.totals;
  const std::string all = counted(totals.non_finite_count, "non-finite element");
  const std::string tensors = counted(totals.bad_tensor_count, "tensor");
  if (!step.bad_tensor) return formatted("{} in {}", all, tensors);
  const std::string first =
      formatted("{}, the first at {}", *step.bad_tensor, bracketed(step.bad_coordinates));
  if (totals.bad_tensor_count == 1) return formatted("{} in {}", all, first);
  return formatted("{} in {}, {} of them in {}", all, tensors, totals.first_bad_count, first);
}

}  // namespace

std::string describe_damage(const StepSummary& step) {
  const auto& coverage = step.ranks.coverage;
  if (!coverage || coverage->damaged.empty()) return count_damage(step);
  return formatted("{}; {} {}", count_damage(step), coverage->is_origin ? "it began on" : "held by",
                   ranks_text(coverage->damaged));
}

}  // namespace monitor::model
