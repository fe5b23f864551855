// The rules in force, drawn on the plots of what they watch.
#pragma once

#include "gui/panels/step_plot.hpp"

namespace monitor::gui {

struct Watched {
  std::string_view metric;
  const TensorKey* tensor = nullptr;  // null for a figure of the whole step
};

// A dashed line for each threshold, with the rule's name. One that lies beyond the plot is named at that
// edge. A relative threshold follows the baseline of `series`.
void draw_limits(const Frame& frame, StepPlot& plot, const Axis& axis, Watched watched,
                 const query::Series& series, Metric metric);

// Such as "grad_norm above 10× its baseline for 5 steps".
std::string condition_of(const query::Rule& rule);

}  // namespace monitor::gui
