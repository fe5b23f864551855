// What rules can ask about the ranks of a job, and how an alert names them. A single process has none of it.
#pragma once

#include "daemon/rules/metrics.hpp"
#include "libmonitor/model/events.hpp"

namespace monitor::daemon {

double damaged_ranks(const StepFacts& facts);
double rank_norm_ratio(const StepFacts& facts);
double differing_replicas(const StepFacts& facts);
double missing_ranks(const StepFacts& facts);

// Adds who is to blame, and says so where the figures lack some rank.
void add_ranks(model::Alert& alert, Blame blame, const model::StepSummary& step);

}  // namespace monitor::daemon
