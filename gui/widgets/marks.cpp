#include "gui/widgets/marks.hpp"

#include <cmath>

namespace monitor::gui {

Mark mark_of(query::Severity severity) {
  if (severity == query::Severity::critical) return {"◆", ink.critical};
  return severity == query::Severity::warning ? Mark{"▲", ink.warning} : Mark{"●", ink.blue};
}

Mark mark_of(query::RunState state) {
  switch (state) {
    case query::RunState::running:
      return {"▶", ink.good};
    case query::RunState::stalled:
      return mark_of(query::Severity::warning);
    case query::RunState::finished:
      return {"■", ink.dim};
    default:
      return mark_of(query::Severity::critical);
  }
}

Mark mark_of(query::Decision decision) {
  switch (decision) {
    case query::Decision::grow:
      return {"↑", ink.good};
    case query::Decision::backoff:
      return {"↓", ink.warning};
    case query::Decision::hold:
      return {"=", ink.warning};
    default:
      return {"↕", ink.blue};
  }
}

Mark mark_of(const query::RunRow& run) {
  if (run.ending == query::Ending::exception) return mark_of(query::Severity::critical);
  return run.ending == query::Ending::interrupted ? Mark{"■", ink.warning} : mark_of(run.state);
}

std::string state_text(const query::RunRow& run) {
  const bool says_more = run.ending == query::Ending::exception || run.ending == query::Ending::interrupted;
  return std::string(mark_of(run).symbol) + " " +
         std::string(says_more ? query::name_of(*run.ending) : query::name_of(run.state));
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
      return fill(0, 0.3F, ink.good);
    case Health::skipped:
      return fill(0, 0.65F, ink.warning);
    case Health::non_finite:
      return fill(0, 1, ink.critical);
    case Health::missing:
      fill(0, 1, ink.well);
      for (const float stripe : {0.0F, 0.42F, 0.84F}) fill(stripe, stripe + 0.16F, ink.dim);
  }
}

}  // namespace monitor::gui
