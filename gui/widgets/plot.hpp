// What the dashboard's ImPlot plots have in common.
#pragma once

#include <implot.h>

#include <vector>

#include "gui/state/axis.hpp"
#include "gui/widgets/theme.hpp"

namespace monitor::gui {

inline constexpr ImPlotFlags kBarePlot = ImPlotFlags_CanvasOnly | ImPlotFlags_NoFrame;
inline constexpr ImPlotAxisFlags kBareAxis = ImPlotAxisFlags_NoTickMarks | ImPlotAxisFlags_NoHighlight;

void setup_ticks(ImAxis axis, const std::vector<Tick>& ticks);

// Draws over the current plot, clipped to it, for as long as it lives.
class Overlay {
 public:
  Overlay();
  ~Overlay() { ImPlot::PopPlotClipRect(); }
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;

  // The pixel column of a place on the horizontal axis.
  [[nodiscard]] float x(double place) const;
  void vertical_line(double place, ImU32 color) const;

  ImDrawList& canvas;
  const ImVec2 top_left;
  const ImVec2 bottom_right;
};

}  // namespace monitor::gui
