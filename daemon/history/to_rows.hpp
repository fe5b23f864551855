// From what is stored (partials of the stored values) to what readers see (unscaled figures).
#pragma once

#include "daemon/history/blocks.hpp"

namespace monitor::history {

query::StepRow row_of(const model::StepSummary& step, query::Detail detail);

query::StepTensors tensors_of(const model::StepRecord& record, const query::TensorsQuery& query,
                              std::int32_t attempt);

}  // namespace monitor::history
