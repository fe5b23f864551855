// The contents of the timeline's plots. The caller has begun the plot and set up its step axis.
#pragma once

#include "gui/state/snapshot.hpp"
#include "gui/state/timeline.hpp"
#include "gui/widgets/plot.hpp"

namespace monitor::gui {

// Alerts above a bar for each bucket.
void plot_health(const Snapshot& snapshot);

void plot_metric(const Snapshot& snapshot, Metric metric, Span span, ImU32 color, float height);

// Explains the marks of both, at the end of the current line when they fit there.
void draw_legend();

}  // namespace monitor::gui
