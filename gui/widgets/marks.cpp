#include "gui/widgets/marks.hpp"

#include <cmath>

namespace monitor::gui {

Mark mark_of(query::Severity severity) {
  if (severity == query::Severity::critical) return {"◆", color::kCritical};
  return severity == query::Severity::warning ? Mark{"▲", color::kWarning} : Mark{"●", color::kBlue};
}

Mark mark_of(query::RunState state) {
  switch (state) {
    case query::RunState::running:
      return {"▶", color::kGood};
    case query::RunState::stalled:
      return mark_of(query::Severity::warning);
    case query::RunState::finished:
      return {"■", color::kDim};
    default:
      return mark_of(query::Severity::critical);
  }
}

void draw_mark(ImDrawList& canvas, ImVec2 centre, Mark mark) {
  const ImVec2 size = ImGui::CalcTextSize(mark.symbol);
  canvas.AddText({std::round(centre.x - size.x / 2), centre.y - size.y / 2}, mark.color, mark.symbol);
}

void draw_health(ImDrawList& canvas, ImVec2 top_left, ImVec2 bottom_right, Health health) {
  const auto fill = [&](float from, float to, ImU32 color) {
    canvas.AddRectFilled({top_left.x, std::round(std::lerp(bottom_right.y, top_left.y, to))},
                         {bottom_right.x, std::round(std::lerp(bottom_right.y, top_left.y, from))}, color);
  };
  switch (health) {
    case Health::finite:
      return fill(0, 0.3F, color::kGood);
    case Health::skipped:
      return fill(0, 0.65F, color::kWarning);
    case Health::non_finite:
      return fill(0, 1, color::kCritical);
    case Health::missing:
      fill(0, 1, color::kWell);
      for (const float stripe : {0.0F, 0.42F, 0.84F}) fill(stripe, stripe + 0.16F, color::kDim);
  }
}

}  // namespace monitor::gui
