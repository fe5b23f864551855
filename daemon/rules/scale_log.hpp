// The loss-scale log: what became of the scale, and why.
#pragma once

#include "libmonitor/model/events.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::daemon {

// The decisions that `step` reveals. A trainer with a scaler of its own reports only the scale in force, so
// what it decided at `previous` shows one step later.
std::vector<model::ScaleDecision> scale_decisions(const model::StepSummary& previous,
                                                  const model::StepSummary& step);

}  // namespace monitor::daemon
