#include "gui/widgets/plot.hpp"

#include <algorithm>
#include <cmath>

namespace monitor::gui {

void setup_ticks(ImAxis axis, const std::vector<Tick>& ticks) {
  std::vector<double> positions;
  std::vector<const char*> labels;
  for (const Tick& tick : ticks) {
    positions.push_back(tick.position);
    labels.push_back(tick.label.c_str());
  }
  ImPlot::SetupAxisTicks(axis, positions.data(), static_cast<int>(ticks.size()), labels.data());
}

Overlay::Overlay()
    : canvas(*ImPlot::GetPlotDrawList()),
      top_left(ImPlot::GetPlotPos()),
      bottom_right(top_left.x + ImPlot::GetPlotSize().x, top_left.y + ImPlot::GetPlotSize().y) {
  ImPlot::PushPlotClipRect();
}

float Overlay::x(double place) const {
  return std::round(std::clamp(ImPlot::PlotToPixels(place, 0).x, top_left.x - em(1), bottom_right.x + em(1)));
}

void Overlay::vertical_line(double place, ImU32 color) const {
  const float left = x(place);
  canvas.AddRectFilled({left, top_left.y}, {left + std::round(em(0.06F)), bottom_right.y}, color);
}

}  // namespace monitor::gui
