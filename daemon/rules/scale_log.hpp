// The loss-scale log: what became of the scale, and why.
#pragma once

#include "libmonitor/model/events.hpp"
#include "libmonitor/model/summary.hpp"

namespace monitor::daemon {

// Why a step's gradients are not finite, as far as that step and those before it tell.
enum class OverflowCause : std::uint8_t { unclear, scale_too_high, every_scale };

OverflowCause cause_of(const model::StepSummary& step);

// The evidence for that cause, as a clause. Empty when it is unclear.
std::string evidence_for_cause(const model::StepSummary& step);

// The decisions that `step` reveals. A trainer with a scaler of its own reports only the scale in force, so
// what it decided at `previous` shows one step later.
std::vector<model::ScaleDecision> scale_decisions(const model::StepSummary& previous,
                                                  const model::StepSummary& step);

}  // namespace monitor::daemon
