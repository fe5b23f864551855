#include "daemon/history/to_rows.hpp"

#include "libmonitor/model/unscale.hpp"
#include "libmonitor/query/json.hpp"

namespace monitor::history {
namespace {

void add_figures(query::TensorRow& row, const model::TensorResult& result, double divisor, bool histogram) {
  const kernels::Partial& partial = result.partial;
  row.count = partial.count;
  row.nan_count = partial.nan_count;
  row.pos_inf_count = partial.pos_inf_count;
  row.neg_inf_count = partial.neg_inf_count;
  row.zero_count = partial.zero_count;
  row.subnormal_count = partial.subnormal_count;
  row.figures = result.figures(divisor);
  if (histogram) row.histogram = result.histogram(divisor);
}

std::vector<query::TensorRow> rows_of(const model::StepRecord& record, const query::TensorsQuery& query) {
  std::vector<query::TensorRow> rows;
  for (std::size_t i = 0; i < record.tensors.size(); ++i) {
    const model::TensorInfo& tensor = record.schema->tensors[i];
    if (query.name && !query::reads_alike(tensor.name, *query.name)) continue;
    rows.push_back({.name = tensor.name,
                    .shape = tensor.shape,
                    .dtype = std::string(name_of(tensor.dtype)),
                    .kind = std::string(name_of(tensor.kind)),
                    .absent = tensor.absent,
                    .step = record.step,
                    .global_shape = tensor.global_shape,
                    .shard_offset = tensor.shard_offset,
                    .complete = record.ranks.is_complete()});
    if (tensor.absent) continue;
    add_figures(rows.back(), record.tensors[i], divisor_for(tensor, record.scale_before), query.histograms);
  }
  return rows;
}

kernels::Histogram pooled_gradients(const model::StepRecord& record) {
  kernels::HistogramSum sum;
  model::TensorResult all;
  for (std::size_t i = 0; i < record.tensors.size(); ++i) {
    const model::TensorResult& result = record.tensors[i];
    if (record.schema->tensors[i].kind != model::TensorKind::gradient || !result.bins) continue;
    sum.add(*result.bins);
    take_extremes(all.partial, result.partial);
  }
  sum.take(all.bins.emplace());
  return all.histogram(model::divisor_for(record.scale_before.value_or(1))).value_or(kernels::Histogram());
}

}  // namespace

query::StepRow row_of(const model::StepSummary& step, query::Detail detail) {
  return {.step = step.step,
          .loss = step.loss,
          .loss_scale = step.scale_before,
          .grad_norm = grad_norm_of(step),
          .non_finite_count = step.totals.non_finite_count,
          .skipped = step.skipped,
          .placement = std::string(name_of(step.placement)),
          .placement_reason = std::string(reason_for(step.placement)),
          .gap_before = step.gap_before,
          .detail = detail,
          .sequence = step.sequence,
          .time_ns = step.time_ns,
          .scalars = step.scalars,
          .loss_inferred = step.marks.loss_inferred,
          .spiked = step.marks.spiked,
          .complete = step.ranks.is_complete(),
          .ranks = step.ranks.coverage};
}

query::StepTensors tensors_of(const model::StepRecord& record, const query::TensorsQuery& query,
                              std::int32_t attempt) {
  query::StepTensors answer{.step = record.step,
                            .loss_scale = record.scale_before,
                            .tensors = rows_of(record, query),
                            .attempt = attempt};
  if (query.pooled) answer.pooled = pooled_gradients(record);
  for (query::TensorRow& row : answer.tensors) row.attempt = attempt;
  return answer;
}

}  // namespace monitor::history
