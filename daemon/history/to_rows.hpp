// From what is stored (partials of the stored values) to what readers see (unscaled figures).
#pragma once

#include "daemon/history/blocks.hpp"

namespace monitor::history {

query::StepRow row_of(const model::StepSummary& step, query::Detail detail);

std::vector<query::TensorRow> rows_of(const model::StepRecord& record, const query::TensorsQuery& query);

kernels::Histogram pooled_gradients(const model::StepRecord& record);

}  // namespace monitor::history
