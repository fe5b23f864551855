// What `explain` and `range` print.
#pragma once

#include "libmonitor/query/explanation.hpp"
#include "libmonitor/query/rows.hpp"

namespace monitor::cli {

// Lines are wrapped only on a terminal.
void print_story(const query::Explanation& story);

// Of the gradients among `step`'s tensors, or of them all if none is one. With no `scales`: at the scale in
// force, and at the highest power of two at which nothing overflows.
std::vector<query::RangeRow> range_rows(const query::StepTensors& step, const std::vector<double>& scales);

}  // namespace monitor::cli
